// The ways to send a command to `shell` from within another call, so that all who guard that tool see it.
import { randomUUID } from "node:crypto"
import { Context, Effect, Option } from "../../../effect.ts"
import { ToolError } from "../../../agent/host.ts"
import type { Execute, OpenCode, OpenCodeCall, OpenCodeResult, ShellInput } from "../host.ts"
import { HostTools } from "../hostContext.ts"
import type { Arrival, Project } from "../Project.ts"
import { type ApprovedInvocation, type DryRun, dryRun } from "./dryRun.ts"

/** A tool that a plugin on the Promise API has wrapped gets none of the host's context, but a hook before it does. */
export const rememberHostTools = (project: Project): Effect.Effect<void> =>
  Effect.map(Effect.serviceOption(HostTools), (tools) => {
    if (Option.isSome(tools)) project.hostTools = tools.value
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
  "effect-custody cannot put a command to the plugins that guard shell in this version of OpenCode. Use shell."

/** Goes the whole way that the model's own call would. Version 2.2.5 of the plugin API has no means for that. */
export const throughHooks =
  (project: Project): Execute<ShellInput> =>
  (input, { tool, id, sessionID, agent, messageID }) =>
    tool?.call("shell", input) ??
    Effect.flatMap(rememberHostTools(project), () =>
      Effect.flatMap(project.hostTools?.snapshot(noCodeMode) ?? refusal(noRoute), ({ execute }) =>
        execute({ sessionID, agent, messageID, call: { id, name: "shell", input } }),
      ),
    )

const CurrentArrival = Context.Reference<Arrival | undefined>("effect-custody/CurrentArrival", {
  defaultValue: () => undefined,
})

/** If a call of `shell` is only a check, this gives what takes it. A route may lose the call's id or its context. */
export const arrivalOf = ({ checks }: Project, { id }: OpenCodeCall): Effect.Effect<Arrival | undefined> =>
  Effect.map(CurrentArrival, (current) => checks.get(id) ?? current)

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
  const arrival: Arrival = (original) => (input, arrived) =>
    Effect.flatMap(dryRun(host, original, input, { ...arrived, id: call.id }), (run) => {
      runs.push(run)
      return run.approved === undefined ? Effect.fromResult(run.result) : Effect.succeed(passed)
    })
  const nested = { ...call, id: `${call.id}-check-${randomUUID()}` }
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
    reached: runs.length > 0 ? runs.flatMap((run) => run.reached) : outer.reached,
    result: outer.result,
  }
})
