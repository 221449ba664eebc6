// Finds out what other plugins have made of `shell`, with a command that is harmless, since one of them may run it.
import { randomUUID } from "node:crypto"
import { Effect, type Scope, Semaphore } from "../../../effect.ts"
import type { Execute, OpenCode, OpenCodeCall, ShellInput } from "../host.ts"
import type { Project } from "../Project.ts"
import { dryRun, isDenied } from "./dryRun.ts"
import { askNothing } from "./question.ts"
import { check } from "./routes.ts"

export interface HarmlessCall {
  readonly command: string
  readonly call: OpenCodeCall
  /** Whether some command is this one, however it has been quoted or wrapped. */
  readonly isIn: (command: string) => boolean
}

/** Until the scope closes, the user is asked nothing about the call. */
export const harmlessCall = Effect.fnUntraced(function* (
  host: OpenCode,
  given: OpenCodeCall,
): Effect.fn.Return<HarmlessCall, never, Scope.Scope> {
  const word = `effect-custody-probe-${randomUUID().slice(0, 8)}`
  const call = { ...given, id: `${given.id}-${word}`, progress: () => Effect.void }
  yield* askNothing(host, (id) => id.startsWith(call.id))
  return { command: `echo ${word}`, call, isIn: (command) => command.includes(word) }
})

/**
 * What became of the probe on a route to the host's own tool.
 * - `open`: it got there.
 * - `replaced`: another plugin answered it.
 * - `obscured`: it got there, but a dry run cannot tell what was allowed.
 * - `refused`: it failed on its way. A guard does that, but so can a tool that has taken the place of `shell`.
 * - `blocked`: it was held up, as by a plugin that lets one tool run at a time.
 */
export type Verdict = "open" | "replaced" | "obscured" | "refused" | "blocked"

export type Probe = (call: OpenCodeCall) => Effect.Effect<Verdict>

const inTime = (probing: Effect.Effect<Verdict, never, Scope.Scope>): Effect.Effect<Verdict> =>
  Effect.timeoutOrElse(Effect.scoped(probing), {
    duration: "10 seconds",
    orElse: () => Effect.succeed<Verdict>("blocked"),
  })

/** Probes until it has a verdict that does not depend on the session or the moment. */
export const remembering = (probe: Probe): Probe => {
  const lock = Semaphore.makeUnsafe(1)
  let known: Verdict | undefined
  return Effect.fnUntraced(
    function* (call) {
      const verdict = known ?? (yield* probe(call))
      if (verdict !== "refused" && verdict !== "blocked") known = verdict
      return verdict
    },
    (probing) => lock.withPermit(probing),
  )
}

/** For a route that ends at the built-in tool, where nothing but its error tells whether a command was allowed. */
export const probeInner = (host: OpenCode, execute: Execute<ShellInput>): Probe =>
  Effect.fnUntraced(
    function* (given): Effect.fn.Return<Verdict, never, Scope.Scope> {
      const { command, call, isIn } = yield* harmlessCall(host, given)
      const { approved, reached, result } = yield* dryRun(host, execute, { command }, call, isIn)
      if (reached.length === 0) return result._tag === "Success" ? "replaced" : "refused"
      return approved !== undefined || (result._tag === "Failure" && isDenied(result.failure)) ? "open" : "obscured"
    },
    (probing) => inTime(probing),
  )

/** For a route that leads through our own `shell`. */
export const probeOuter = (host: OpenCode, project: Project, route: Execute<ShellInput>): Probe =>
  Effect.fnUntraced(
    function* (given): Effect.fn.Return<Verdict, never, Scope.Scope> {
      const { command, call } = yield* harmlessCall(host, given)
      const { reached, result } = yield* check(host, project, route, { command }, call)
      return reached.length > 0 ? "open" : result._tag === "Success" ? "replaced" : "refused"
    },
    (probing) => inTime(probing),
  )
