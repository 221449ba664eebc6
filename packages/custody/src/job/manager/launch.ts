// The pending part of a job's life, which a stop or the start deadline can cut short at any step.
import { Effect, Scope } from "../../effect.ts"
import type { Tree } from "../../engine/Engine.ts"
import { type LaunchError, Refused, SpawnError, Unavailable } from "../../model/errors.ts"
import type { Entry } from "../Entry.ts"
import { serviceClosed } from "../ownership/detach.ts"
import type { Runtime } from "../Runtime.ts"

/** Sleeps in ten parts, so that suspending the host, however long, uses up only one of them. */
const deadline = (millis: number): Effect.Effect<void> =>
  Effect.replicateEffect(Effect.sleep(millis / 10), 10, { discard: true })

const whyCutShort = ({ limits }: Runtime, { requests: { stop }, plan }: Entry): LaunchError => {
  if (stop?.reason === "shutdown") return serviceClosed()
  if (stop !== undefined) {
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

/** Starts the tree in the scope. A tree that exists is always given, to be stopped in order. */
export const launch = (runtime: Runtime, entry: Entry, scope: Scope.Scope): Effect.Effect<Tree, LaunchError> =>
  Effect.suspend(() => {
    const { spec, command, stages = [command] } = entry.plan
    let started: Tree | undefined
    const steps = Effect.suspend(() => {
      entry.state.mayHaveRun = true
      return Effect.map(Scope.provide(runtime.engine.start(spec, stages), scope), (tree) => void (started = tree))
    })
    const inTurn = runtime.starting.withPermit(Effect.raceFirst(deadline(runtime.limits.startDeadline), steps))
    return Effect.raceFirst(entry.requests.stopRequested, inTurn).pipe(
      Effect.flatMap(() => (started ? Effect.succeed(started) : Effect.fail(whyCutShort(runtime, entry)))),
      Effect.mapError((error) => redacted(entry, error)),
    )
  })
