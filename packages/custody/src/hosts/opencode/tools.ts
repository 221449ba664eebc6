// Registers the agent's tools with OpenCode, and converts its calls and their replies.
import { Context, Effect, Predicate, Schema, type Scope } from "../../effect.ts"
import type { Agent } from "../../agent/Agent.ts"
import { AgentSession, Permission, ToolProgress } from "../../agent/host.ts"
import type { Reply, Tool } from "../../agent/tools/tool.ts"
import { decodeInput, jsonSchemaOf, unknownFields } from "../../agent/input.ts"
import { shell } from "../../agent/tools/shell.ts"
import { terminalTools } from "../../agent/tools/all.ts"
import type { Execute, OpenCode, OpenCodeCall, OpenCodeResult } from "./host.ts"
import { launchOf } from "./launch.ts"
import type { PluginOptions } from "./options.ts"
import { makeCommandCheck } from "./permission/dryRun.ts"
import { allowInput } from "./permission/input.ts"
import { descendsFrom } from "./sessions.ts"

const resultOf = ({ text, job, truncated }: Reply): OpenCodeResult => ({
  content: text,
  metadata: { ...(job !== undefined && { terminal: job.id }), ...(truncated !== undefined && { truncated }) },
})

/** The shape of the built-in tool's result. */
const shellResultOf = ({ text: output, notes = [], job, truncated }: Reply): OpenCodeResult => {
  const content = [output, ...notes].map((text) => ({ type: "text", text }) as const)
  if (job?.status === "running") {
    const state = { status: "running", truncated, shellID: job.id }
    return { content, output: { ...state, output }, metadata: { ...state, terminal: job.id } }
  }
  const metadata = {
    status: "completed",
    truncated,
    ...(job?.exitCode !== undefined && { exit: job.exitCode }),
    ...(job?.signal !== undefined && { signal: job.signal }),
    ...(job?.stopReason === "timeout" && { timeout: true }),
  }
  return { content, output: { ...metadata, output }, metadata }
}

const standardSchema = <Outcome>(jsonSchema: object, validate: (value: unknown) => Outcome) => ({
  "~standard": { version: 1, vendor: "effect-custody", validate, jsonSchema: { input: () => jsonSchema } },
})

/**
 * The host drops the fields that a tool's schema forbids, so a command with a `cwd` would run in the wrong folder. This
 * schema lets them in, and then refuses them. Another plugin's kind of schema is left as it is.
 */
const refusingUnknownFields = (input: unknown): unknown => {
  if (!Schema.isSchema(input) || !Predicate.hasProperty(input, "fields")) return input
  const struct = input as Schema.Struct<{}>
  const known = jsonSchemaOf(struct)
  const { validate } = Schema.toStandardSchemaV1(struct.annotate({}))["~standard"]
  const check = (value: unknown): unknown => {
    const issues = unknownFields(known, value).map((message) => ({ message }))
    return issues.length > 0 ? { issues } : validate(value)
  }
  // A later plugin can still build on its fields.
  return { ...standardSchema(known, check), fields: struct.fields }
}

/** Replaces how `shell` runs, and adds the other tools. If the user has removed `shell`, this adds none. */
export const registerTools = (
  host: OpenCode,
  options: PluginOptions,
  agent: Agent,
): Effect.Effect<unknown, never, Scope.Scope> =>
  host.tool.transform((tools) => {
    const original = tools.get("shell")?.execute
    if (original === undefined) return
    const commandCheck = makeCommandCheck(host, original)
    const servicesOf = (call: OpenCodeCall): Context.Context<AgentSession | Permission | ToolProgress> =>
      // Given a `shellID`, the TUI follows the command's output, which `tui/hostShells.ts` supplies.
      Context.make(ToolProgress, (progress) => call.progress({ ...progress, shellID: progress.terminal })).pipe(
        Context.add(AgentSession, {
          id: call.sessionID,
          // Some providers number a message's calls from zero, so a call's id is unique only within its message.
          key: `${call.messageID}/${call.id}`,
          oversees: (other) => descendsFrom(host, other, call.sessionID),
        }),
        Context.add(Permission, {
          command: (input) => Effect.map(commandCheck.command(input, call), (ok) => launchOf(ok, options.secretEnv)),
          input: (input) => allowInput({ host, commandCheck, typing: options.typing, call }, input),
        }),
      )
    const executing =
      <Input>(tool: Tool<Input>, shape: (reply: Reply) => OpenCodeResult): Execute<Input> =>
      (input, call) =>
        agent.call(tool, input).pipe(Effect.provide(servicesOf(call)), Effect.map(shape))

    tools.update("shell", (tool) => {
      tool.input = refusingUnknownFields(tool.input)
      const inCustody = executing(shell, shellResultOf)
      // Another plugin's `shell` may be a sandbox, and must not be bypassed.
      tool.execute = (input, call) =>
        Effect.flatMap(commandCheck.isUsable(call), (usable) => (usable ? inCustody : original)(input, call))
    })

    // With `permission`, an agent that may not use `shell` does not see these tools either.
    for (const tool of terminalTools) {
      const { name, description } = tool
      // The tool decodes its own input, so that it can normalize it first.
      const input = standardSchema(jsonSchemaOf(tool.input), (value) => ({ value }))
      const execute: Execute<unknown> = (given, call) =>
        Effect.flatMap(decodeInput(tool, given), (decoded) => executing(tool, resultOf)(decoded, call))
      tools.add({ name, description, input, execute, options: { codemode: false, permission: "shell" } })
    }
  })
