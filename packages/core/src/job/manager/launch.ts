// The pending part of a job's life, which a stop or the start deadline can cut short at any step.
import { Effect, Scope } from "effect"
import type { Tree } from "../../engine/Engine.ts"
import { Refused, SpawnError, Unavailable } from "../../model/errors.ts"
import type { Entry } from "../Entry.ts"
import type { Runtime } from "../Runtime.ts"
import { serviceClosed } from "../registry/Registry.ts"

export type LaunchError = SpawnError | Unavailable | Refused

const cutShort = ({ limits }: Runtime, entry: Entry): Effect.Effect<unknown> =>
  Effect.timeoutOption(entry.stopRequested, limits.startDeadline)

const whyCutShort = ({ limits }: Runtime, { stopRequest, plan }: Entry): LaunchError => {
  if (stopRequest?.reason === "shutdown") return serviceClosed()
  if (stopRequest !== undefined) {
    return new Refused({ reason: "StoppedBeforeStart", message: "The job was stopped before it had started." })
  }
  const message = `Cannot start "${plan.spec.argv[0]}": it took longer than the start deadline, ${limits.startDeadline} ms.`
  return new SpawnError({ reason: "TimedOut", message })
}

const redacted = (entry: Entry, error: LaunchError): LaunchError => {
  const message = entry.redact(error.message)
  if (message === error.message) return error
  if (error._tag === "Unavailable") return new Unavailable({ reason: error.reason, message })
  if (error._tag === "Refused") return new Refused({ reason: error.reason, message })
  return new SpawnError({ reason: error.reason, ...(error.code !== undefined && { code: error.code }), message })
}

/** Starts the tree in the scope, and waits for the log folder. A tree that exists is always given, to be stopped in order. */
export const launch = (runtime: Runtime, entry: Entry, scope: Scope.Scope): Effect.Effect<Tree, LaunchError> =>
  Effect.suspend(() => {
    const { spec, attach = Effect.succeed } = entry.plan
    let started: Tree | undefined
    const steps = Effect.gen(function* () {
      started = yield* Scope.provide(Effect.flatMap(runtime.engine.start(spec), attach), scope)
      yield* runtime.logs.prepare
    })
    return Effect.raceFirst(cutShort(runtime, entry), steps).pipe(
      Effect.flatMap(() => (started ? Effect.succeed(started) : Effect.fail(whyCutShort(runtime, entry)))),
      Effect.mapError((error) => redacted(entry, error)),
    )
  })
