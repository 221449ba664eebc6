// A restart is a new job with the plan, the callbacks and the owners of an old one. It is begun in one synchronous step,
// and its manager does the rest. So, like a stop, it goes on if its caller is interrupted.
import { Deferred, Effect } from "../../effect.ts"
import { Refused, type StopFailed } from "../../model/errors.ts"
import { Entry } from "../Entry.ts"
import { startManager } from "../manager/manager.ts"
import type { StopRequest } from "../manager/Requests.ts"
import type { Runtime } from "../Runtime.ts"
import { serviceClosed } from "./detach.ts"

export interface Restart {
  readonly next: Entry
  /** Waits until the old job has gone. */
  readonly stopped: Effect.Effect<unknown, StopFailed>
}

const cannotRestart = ({ id }: Entry, reason: Refused["reason"], why: string): Refused =>
  new Refused({ reason, message: `Job ${id} cannot be restarted: ${why}. Start its command again.` })

const isStarting = ({ state, requests }: Entry): boolean =>
  state.phase._tag === "Pending" && requests.stop === undefined

/** To stop a job that is starting would fail its `start`. */
const stopOnceStarted = (entry: Entry, request: StopRequest): Effect.Effect<unknown, StopFailed> =>
  isStarting(entry)
    ? Effect.andThen(Effect.exit(Deferred.await(entry.state.started)), () => entry.stop(request))
    : entry.stop(request)

/** A job that has been restarted already stands for the newest of its restarts. */
export const restart = (runtime: Runtime, found: Entry, request: StopRequest): Effect.Effect<Restart, Refused> =>
  Effect.suspend(() => {
    const { lineage, plan } = found
    const { registry, service } = runtime
    const old = lineage.newest
    if (service.lease.isClosing) return Effect.fail(serviceClosed())
    if (plan.kind === "leftovers" || plan.givesJob !== true)
      return Effect.fail(cannotRestart(found, "NotRestartable", "it did not come from start"))
    if (old === undefined) return Effect.fail(cannotRestart(found, "NotRestartable", "its start is forgotten"))
    if (old.scope.owner !== "service" && old.scope.leases.every(({ isClosing }) => isClosing))
      return Effect.fail(cannotRestart(found, "CallerClosed", "the scope that owned it has closed"))
    // A command that has yet to run is as new as any other would be.
    if (isStarting(old) && !old.state.mayHaveRun) return Effect.succeed({ next: old, stopped: Effect.void })

    // Its stdin may be another job's output, whose secrets it has been told since its start.
    const next = registry.add({ ...old.plan, secrets: old.secrets.values }, runtime, lineage)
    if (!(next instanceof Entry)) return Effect.fail(next)
    next.scope.inherit(old.scope)
    old.giveUpRestarts()
    // One that has outlived an earlier restart may be running still.
    const earlier = registry.entries().filter((entry) => entry.lineage === lineage && entry !== next)
    const stops = earlier.map((entry) =>
      Effect.andThen(stopOnceStarted(entry, request), () => registry.leftoversOf(entry)?.stop(request) ?? Effect.void),
    )
    const stopped = Effect.all(stops, { discard: true })
    const before = Effect.mapError(stopped, ({ message }) => new Refused({ reason: "StillRunning", message }))
    startManager(runtime, next, { before })
    return Effect.succeed({ next, stopped })
  })
