// Adapts the agent's terminal tools to pi.
import { Effect } from "effect"
import * as Agent from "../../agent/src/index.ts"
import type { Custody } from "./Custody.ts"
import type { Guards } from "./Guards.ts"
import type { Tool, ToolResult } from "./host.ts"

const resultOf = (texts: ReadonlyArray<string>, terminal: string | undefined): ToolResult => ({
  content: texts.map((text) => ({ type: "text", text })),
  details: terminal === undefined ? {} : { terminal },
})

export const terminalTools = (custody: Custody, guards: Guards): ReadonlyArray<Tool<unknown>> =>
  Agent.terminalTools.map((tool) => ({
    name: tool.name,
    label: tool.name,
    description: tool.description,
    parameters: Agent.jsonSchemaOf(tool, custody),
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
