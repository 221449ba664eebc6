// Adapts the agent's terminal tools to pi.
import { Effect } from "../../effect.ts"
import { parametersOf } from "../../agent/input.ts"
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
    name: tool.name,
    label: tool.name,
    description: tool.description,
    parameters: parametersOf(tool, custody),
    annotations: { readOnlyHint: tool.onlyReads === true },
    execute: async (id, input, signal, onUpdate, context) => {
      const reply = await custody.call(tool, input, {
        signal,
        permission: guards.permission(id, context),
        progress: ({ terminal, output }) => Effect.sync(() => onUpdate?.(resultOf([output], terminal))),
      })
      return resultOf([reply.text, ...(reply.notes ?? [])], reply.job?.id)
    },
  }))
