// The ways to send a command to `shell` from within another call, so that all who guard that tool see it.
import { randomUUID } from "node:crypto"
import { Context, Effect, Option } from "../../../effect.ts"
import { ToolError } from "../../../agent/host.ts"
import type { Execute, OpenCode, OpenCodeCall, OpenCodeResult, ShellInput } from "../host.ts"
import { HostTools } from "../hostContext.ts"
import { type Arrival, instanceOf, type Project } from "../Project.ts"
import { type ApprovedInvocation, type DryRun, dryRun } from "./dryRun.ts"

/** A tool that a plugin on the Promise API has wrapped gets none of the host's context, but a hook before it does. */
export const rememberHostTools = (host: OpenCode): Effect.Effect<void> =>
  Effect.map(Effect.serviceOption(HostTools), (tools) => {
    if (Option.isSome(tools)) instanceOf(host).hostTools = tools.value
  })

const refusal = (message: string): Effect.Effect<never, ToolError> => Effect.fail(new ToolError({ message }))

/** Goes through every plugin that has wrapped or replaced the tool, but through no `execute.before` hook. */
export const throughWrappers =
  (host: OpenCode): Execute<ShellInput> =>
  (input, call) =>
    Effect.flatMap(
      host.tool.list(),
      (tools) => tools.find(({ id }) => id === "shell")?.execute(input, call) ?? refusal("There is no shell tool."),
    )

/** Without this, the host would prepare its code mode for each check. */
const noCodeMode = [{ action: "execute", resource: "*", effect: "deny" }] as const

const noRoute =
  "This call has no way to the plugins that guard shell. Either effect-custody is not in OpenCode's plugins, or it " +
  "does not support this version of OpenCode. Use shell."

/** Goes the whole way that the model's own call would. Version 2.2.5 of the plugin API has no means for that. */
export const throughHooks =
  (host: OpenCode): Execute<ShellInput> =>
  (input, { tool, id, sessionID, agent, messageID }) =>
    tool?.call("shell", input) ??
    Effect.flatMap(rememberHostTools(host), () =>
      Effect.flatMap(instanceOf(host).hostTools?.snapshot(noCodeMode) ?? refusal(noRoute), ({ execute }) =>
        execute({ sessionID, agent, messageID, call: { id, name: "shell", input } }),
      ),
    )

const CurrentArrival = Context.Reference<Arrival | undefined>("effect-custody/CurrentArrival", {
  defaultValue: () => undefined,
})

/** If a call of `shell` is only a check, this gives what takes it. A route may lose the call's id or its context. */
export const arrivalOf = ({ checks }: Project, { id }: OpenCodeCall): Effect.Effect<Arrival | undefined> =>
  Effect.map(CurrentArrival, (current) => checks.get(id) ?? current)

/** Whether the call is one of our checks or probes, and not a model's. */
export const isCheck = ({ id }: Pick<OpenCodeCall, "id">): Effect.Effect<boolean> =>
  Effect.map(CurrentArrival, (current) => current !== undefined || /-effect-custody-(?:check|probe)-/.test(id))

export const obscured = "A plugin hides what shell runs, or how that fails. List effect-custody before it in plugins."

const output = "The command was only checked. It runs under another tool."

/** What the later plugins get for a check that has passed. */
const passed: OpenCodeResult = { content: output, output: { output, status: "completed", truncated: false } }

export interface Check extends Omit<DryRun, "approved"> {
  /** There is more than one if a plugin makes several commands of one. */
  readonly approved: ReadonlyArray<ApprovedInvocation>
}

/** Sends a command along a route. It ends in a dry run, whether it comes to our `shell` or straight to the host's. */
export const check = Effect.fnUntraced(function* (
  host: OpenCode,
  { checks }: Project,
  route: Execute<ShellInput>,
  input: ShellInput,
  call: OpenCodeCall,
): Effect.fn.Return<Check> {
  const runs: Array<DryRun> = []
  const arrival: Arrival = (arrivedAt, original) => (input, arrived) =>
    Effect.flatMap(dryRun(arrivedAt, original, input, { ...arrived, id: call.id }), (run) => {
      runs.push(run)
      if (run.isObscured) return refusal(obscured)
      return run.approved === undefined ? Effect.fromResult(run.result) : Effect.succeed(passed)
    })
  const nested = { ...call, id: `${call.id}-effect-custody-check-${randomUUID()}` }
  const outer = yield* Effect.acquireUseRelease(
    Effect.sync(() => checks.set(nested.id, arrival)),
    () => Effect.provideService(dryRun(host, route, input, nested), CurrentArrival, arrival),
    () => Effect.sync(() => checks.delete(nested.id)),
  )
  // A later plugin can still refuse a command that has passed the rules.
  const counted = runs.length > 0 && outer.result._tag === "Success" ? runs : [outer]
  const approved = counted.flatMap((run) => run.approved ?? [])
  return {
    approved,
    isObscured: [outer, ...runs].some((run) => run.isObscured),
    reached: runs.length > 0 ? runs.flatMap((run) => run.reached) : outer.reached,
    result: outer.result,
  }
})
