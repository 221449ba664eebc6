// Who a job belongs to. Each decision here is checked and made in one synchronous step: a yield between the two would
// let a closing caller stop a job that the service already counts as its own, or the other way round.
import { Deferred, Effect, Exit, Scope } from "effect"
import { Refused } from "../../model/errors.ts"
import { Entry, type Hold, type Live } from "../Entry.ts"
import type { LaunchError } from "../manager/launch.ts"
import { startManager } from "../manager/manager.ts"
import type { Plan } from "../../backend/Plan.ts"
import type { Runtime } from "../Runtime.ts"
import { serviceClosed } from "../registry/Registry.ts"

export interface Started {
  readonly entry: Entry
  readonly live: Live
  readonly hold: Hold
  /** The job's end, or the first stop since the start that failed. */
  readonly outcome: Entry["outcome"]
}

const isClosing = ({ caller }: Hold): boolean => caller.state._tag === "Closed"

const callerClosed = (): Refused =>
  new Refused({ reason: "CallerClosed", message: "The caller's scope is closing or closed, so it cannot own a job." })

const handOver = ({ table }: Runtime, entry: Entry): void => {
  for (const hold of entry.holds) entry.dropHold(hold)
  table.handOver(entry)
}

/** The last caller to let go of a job that is not the service's stops it, and waits until it is cleaned up. */
const letGo = (runtime: Runtime, entry: Entry, hold: Hold, exit: Exit.Exit<unknown, unknown>): Effect.Effect<void> => {
  const held = entry.holds.delete(hold) && entry.custody === "held"
  if (held && hold.detachOnSuccess && Exit.isSuccess(exit) && !runtime.table.closed) handOver(runtime, entry)
  else if (held && entry.holds.size === 0 && !entry.isEnded) entry.custody = "abandoned"
  if (entry.custody === "detached" || (entry.custody === "held" && !entry.isEnded)) return Effect.void
  // A stop that fails has been logged, and has left the job with the service.
  return Effect.ignore(Effect.andThen(entry.requestStop("interrupted"), Deferred.await(entry.finished)))
}

type Admission =
  | { readonly _tag: "New" | "Joined"; readonly entry: Entry }
  /** The job with this key was given up, and is still being stopped. */
  | { readonly _tag: "After"; readonly entry: Entry }
  | Refused

const admit = ({ table }: Runtime, plan: Plan, hold: Hold): Admission => {
  if (table.closed) return serviceClosed()
  if (isClosing(hold)) return callerClosed()
  const earlier = table.withKey(plan)
  if (earlier?.custody === "abandoned" && !earlier.isEnded) return { _tag: "After", entry: earlier }
  if (earlier === undefined || earlier.custody === "abandoned" || (earlier.isEnded && earlier.live === undefined)) {
    const entry = table.add(plan)
    return entry instanceof Entry ? { _tag: "New", entry } : entry
  }
  if (earlier.plan.identity === plan.identity) return { _tag: "Joined", entry: earlier }
  const message = `The key "${plan.key}" belongs to job ${earlier.id}, which has another command or directory.`
  return new Refused({ reason: "KeyConflict", message })
}

/** Starts a job under a lease in the caller's scope, or joins the job that has the plan's key. */
export const startJob = (runtime: Runtime, plan: Plan, caller: Scope.Scope): Effect.Effect<Started, LaunchError> =>
  Effect.uninterruptibleMask((restore) => {
    const hold: Hold = { caller, lease: Scope.forkUnsafe(caller), detachOnSuccess: false }
    let held: Entry | undefined
    const release = (exit: Exit.Exit<unknown, unknown>): Effect.Effect<void> =>
      Effect.suspend(() => (held === undefined ? Effect.void : letGo(runtime, held, hold, exit)))

    const acquire: Effect.Effect<Started, LaunchError> = Effect.suspend(() => {
      const admission = admit(runtime, plan, hold)
      if (admission._tag === "Refused") return Effect.fail(admission)
      const { entry } = admission
      const { outcome } = entry
      if (admission._tag === "After") return Effect.andThen(Effect.ignore(Deferred.await(outcome)), acquire)
      held = entry
      entry.holds.add(hold)
      if (entry.custody === "detached" || entry.isEnded) entry.dropHold(hold)
      if (admission._tag === "New") startManager(runtime, entry)
      return Effect.map(Deferred.await(entry.started), (live) => ({ entry, live, hold, outcome }))
    })

    // A scope does not wait for a child that is closing already, so the lease stays open until the cleanup is done.
    return Scope.addFinalizerExit(hold.lease, release).pipe(
      Effect.andThen(restore(acquire)),
      Effect.onError((cause) => Effect.andThen(release(Exit.failCause(cause)), Scope.close(hold.lease, Exit.void))),
    )
  })

/** `hold` is the asker's own, unless it found the job in the table. */
const refusal = ({ table }: Runtime, entry: Entry, hold: Hold | undefined): Refused | undefined => {
  if (table.closed) return serviceClosed()
  if (entry.custody === "abandoned") return callerClosed()
  if (entry.custody === "detached" || entry.isEnded) return undefined
  return (hold === undefined ? [...entry.holds] : [hold]).every(isClosing) ? callerClosed() : undefined
}

export const detach = (runtime: Runtime, entry: Entry, hold: Hold | undefined): Effect.Effect<void, Refused> =>
  Effect.suspend(() => {
    const refused = refusal(runtime, entry, hold)
    if (refused !== undefined) return Effect.fail(refused)
    handOver(runtime, entry)
    return Effect.void
  })

export const detachOnSuccess = (runtime: Runtime, entry: Entry, hold: Hold | undefined): Effect.Effect<void, Refused> =>
  Effect.suspend(() => {
    const refused = refusal(runtime, entry, hold)
    if (refused !== undefined) return Effect.fail(refused)
    const holds = [...entry.holds].filter((other) => hold === undefined || other === hold)
    for (const other of holds) other.detachOnSuccess = true
    // A job that has finished has no lease left, and nothing to clean up: only its record is handed over.
    if (holds.length === 0) handOver(runtime, entry)
    return Effect.void
  })

/** Stops every job at once, and waits until each is cleaned up. */
export const shutDown = ({ table }: Runtime): Effect.Effect<void> =>
  Effect.suspend(() => {
    table.closed = true
    const entries = [...table.running]
    for (const entry of entries) void entry.requestStop("shutdown")
    return Effect.forEach(entries, ({ finished }) => Deferred.await(finished), { discard: true })
  }).pipe(Effect.map(() => table.endStreams()))
