// Adapts the agent's terminal tools to pi.
import { Effect } from "../../effect.ts"
import { definitionOf, mendInput } from "../../agent/input.ts"
import { textOf } from "../../agent/Reply.ts"
import { terminalTools } from "../../agent/tools/all.ts"
import type { SessionRuntime } from "./SessionRuntime.ts"
import type { Guards } from "./Guards.ts"
import type { PiTool, PiToolResult } from "./host.ts"

const resultOf = (texts: ReadonlyArray<string>, terminal: string | undefined): PiToolResult => ({
  content: texts.map((text) => ({ type: "text", text })),
  details: terminal === undefined ? {} : { terminal },
})

export const piTerminalTools = (custody: SessionRuntime, guards: Guards): ReadonlyArray<PiTool<unknown>> =>
  terminalTools.map((tool) => ({
    ...definitionOf(tool, custody.traits),
    label: tool.name,
    prepareArguments: (input) => mendInput(tool, input),
    annotations: { readOnlyHint: tool.onlyReads === true },
    execute: async (id, input, signal, onUpdate, context) => {
      const reply = await custody.call(tool, input, {
        signal,
        permission: guards.permission(id, context),
        progress: ({ terminal, output }) => Effect.sync(() => onUpdate?.(resultOf([output], terminal))),
      })
      return resultOf([textOf(reply), ...(reply.notes ?? [])], reply.job?.id)
    },
  }))
