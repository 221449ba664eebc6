import { Effect, Scope } from "../../effect.ts"
import { Refused } from "../../model/errors.ts"
import type { Entry } from "../Entry.ts"
import type { Runtime } from "../Runtime.ts"
import type { Lease } from "./Lease.ts"
import type { Started } from "./start.ts"

export const serviceClosed = (): Refused =>
  new Refused({ reason: "ServiceClosed", message: "The service is closing or closed, so it takes no more jobs." })

export const callerClosed = (): Refused =>
  new Refused({ reason: "CallerClosed", message: "The caller's scope is closing or closed, so it cannot own a job." })

/**
 * Hands a job off, or the restart that has replaced it, now or when its caller succeeds. Without a lease of its own, that
 * applies to every caller's lease.
 */
export const detach = (
  { service, registry }: Runtime,
  given: Entry,
  own: Lease | undefined,
  when: "now" | "onSuccess",
): Effect.Effect<void, Refused> =>
  Effect.suspend(() => {
    const entry = given.lineage.newest ?? given
    const { scope, state } = entry
    const leases = scope.leases.filter((lease) => own === undefined || lease === own)
    const isCallerGone = scope.owner === "callers" && !state.isEnded && leases.every(({ isClosing }) => isClosing)
    if (service.lease.isClosing) return Effect.fail(serviceClosed())
    if (scope.owner === "nobody" || isCallerGone) return Effect.fail(callerClosed())

    // A job that is over has nothing to clean up: only its record is handed over.
    if (when === "now" || leases.length === 0 || state.isEnded) scope.apply({ _tag: "HandedOff" })
    else for (const lease of leases) scope.apply({ _tag: "Leased", lease, handsOff: true })
    const leftovers = registry.leftoversOf(entry)?.scope
    if (when === "now" && leftovers?.owner === "callers") leftovers.apply({ _tag: "HandedOff" })
    return Effect.void
  })

/**
 * For a spawner's `unref`, which lets a job's processes outlive its caller, the layer and the host. The service keeps the
 * job, so that its handle still works. If `unref` has been taken back by the time that the caller's scope closes, the
 * job is stopped then.
 */
export const handOffUnrefd = Effect.fnUntraced(function* (
  runtime: Runtime,
  { entry, lease }: Started,
  caller: Scope.Scope,
): Effect.fn.Return<void, Refused> {
  if (entry.scope.owner !== "callers" || entry.state.isEnded) return
  yield* detach(runtime, entry, lease, "now")
  // A stop that fails has already been logged.
  const stop = Effect.suspend(() =>
    entry.requests.isUnrefd ? Effect.void : Effect.ignore(entry.stop({ reason: "requested" })),
  )
  yield* Scope.addFinalizer(caller, stop)
})
