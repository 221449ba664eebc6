// Registers the agent's tools with OpenCode, and converts its calls and their replies.
import { Context, Effect, Predicate, Record, Schema, type Scope } from "../../effect.ts"
import type { Launch } from "../../model/Plan.ts"
import { AgentSession, type AllowedCommand, Permission, type ToolFailure, ToolProgress } from "../../agent/host.ts"
import { type Reply, textOf } from "../../agent/Reply.ts"
import { understand } from "../../agent/understand.ts"
import { decodeInput, definitionOf, jsonSchemaOf, unknownFields } from "../../agent/input.ts"
import { shell } from "../../agent/tools/shell.ts"
import { terminalTools } from "../../agent/tools/all.ts"
import type { Execute, OpenCode, OpenCodeCall, OpenCodeResult } from "./host.ts"
import { launchOf } from "./launch.ts"
import type { PluginOptions } from "./options.ts"
import type { ApprovedInvocation } from "./permission/dryRun.ts"
import { makeOwnShell } from "./permission/gate.ts"
import { allowInput } from "./permission/input.ts"
import { instanceOf, type KeptJobs, type Project, type ShellGate } from "./Project.ts"
import { descendsFrom } from "./sessions.ts"
import { wrapAll } from "./wraps.ts"

const resultOf = ({ job, truncated, ...reply }: Reply): OpenCodeResult => ({
  content: textOf(reply),
  metadata: { ...(job !== undefined && { terminal: job.id }), ...(truncated !== undefined && { truncated }) },
})

/** The shape of the built-in tool's result. */
const shellResultOf = ({ notes = [], job, truncated, ...reply }: Reply): OpenCodeResult => {
  const output = textOf(reply)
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
  const check = (given: unknown): unknown => {
    const value = understand(known, given)
    const issues = unknownFields(known, value).map((message) => ({ message }))
    return issues.length > 0 ? { issues } : validate(value)
  }
  // A later plugin can still build on its fields.
  return { ...standardSchema(known, check), fields: struct.fields }
}

/** What the tools need of the plugin. */
interface Loaded {
  readonly host: OpenCode
  readonly project: Project
  readonly options: PluginOptions
  readonly jobs: KeptJobs
}

/** `approved` is given for a command that has passed the gate already. */
const servicesOf = (
  { host, project, options, jobs }: Loaded,
  gate: ShellGate,
  call: OpenCodeCall,
  approved?: ApprovedInvocation,
): Context.Context<AgentSession | Permission | ToolProgress> => {
  /** A capture's input goes to the command that its call has just had approved. */
  let last: ApprovedInvocation | undefined
  const allowed = (invocation: ApprovedInvocation): AllowedCommand => {
    last = invocation
    return { ...launchOf(invocation, options.secretEnv), onTimeout: options.onTimeout }
  }
  const launchOfTarget = Effect.fnUntraced(function* (
    terminal: string | undefined,
  ): Effect.fn.Return<Launch, ToolFailure> {
    if (terminal !== undefined) return yield* (yield* jobs.table.backend.get(terminal, {})).call("launch")
    if (last === undefined) return yield* Effect.die("No command has been approved.")
    const { shell, command, cwd, secrets } = launchOf(last, options.secretEnv)
    const words = yield* wrapAll(project, [...shell, command], cwd, secrets)
    return { ...words, cwd, env: Record.filter(last.env, Predicate.isString) }
  })

  // Given a `shellID`, the TUI follows the command's output, which `tui/hostShells.ts` supplies.
  return Context.make(ToolProgress, (progress) => call.progress({ ...progress, shellID: progress.terminal })).pipe(
    Context.add(AgentSession, {
      id: call.sessionID,
      // Some providers number a message's calls from zero, so a call's id is unique only within its message.
      key: `${call.messageID}/${call.id}`,
      oversees: (other) => descendsFrom(host, other, call.sessionID),
      mustFinish: call.automation !== undefined,
    }),
    Context.add(Permission, {
      command: (input) => Effect.map(approved ? Effect.succeed(approved) : gate.approve(input, call), allowed),
      input: (input) =>
        Effect.flatMap(launchOfTarget(input.terminal), (launch) =>
          allowInput({ host, project, gate, typing: options.typing, call, launch }, input),
        ),
    }),
  )
}

/** Replaces how `shell` runs, and adds the other tools. If the user has removed `shell`, this adds none. */
export const registerTools = Effect.fnUntraced(function* (loaded: Loaded): Effect.fn.Return<void, never, Scope.Scope> {
  const { host, project, jobs } = loaded
  const instance = instanceOf(host)
  yield* Effect.addFinalizer(() => Effect.sync(() => delete instance.gate))
  // The user is told here, since another plugin's `shell` need not call ours.
  yield* host.tool.hook("execute.before", (event) => Effect.asVoid(instance.gate?.whyOff(event) ?? Effect.void))
  yield* host.tool.transform((tools) => {
    const original = tools.get("shell")?.execute
    if (original === undefined) return
    const own = makeOwnShell(host, project, original, (input, call, approved) =>
      jobs
        .call(shell, input)
        .pipe(Effect.provide(servicesOf(loaded, own.gate, call, approved)), Effect.map(shellResultOf)),
    )
    instance.gate = own.gate
    tools.update("shell", (tool) => {
      tool.input = refusingUnknownFields(tool.input)
      tool.execute = own.execute
    })

    // With `permission`, an agent that may not use `shell` does not see these tools either.
    for (const tool of terminalTools) {
      const { name, description, parameters } = definitionOf(tool, { asks: true, wakes: true })
      // The tool decodes its own input, so that it can normalize it first.
      const input = standardSchema(parameters, (value) => ({ value }))
      const execute: Execute<unknown> = (given, call) =>
        decodeInput(tool, given).pipe(
          Effect.flatMap((decoded) => jobs.call(tool, decoded)),
          // A model's step can outlast a reload, and its commands must still pass the plugins that are loaded now.
          Effect.provide(servicesOf(loaded, instance.gate ?? own.gate, call)),
          Effect.map(resultOf),
        )
      tools.add({ name, description, input, execute, options: { codemode: false, permission: "shell" } })
    }
  })
})
