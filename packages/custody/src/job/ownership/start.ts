import { Deferred, Effect, Exit, type Scope } from "../../effect.ts"
import { type Callbacks, wantsOutput } from "../../command/Callbacks.ts"
import type { Plan } from "../../model/Plan.ts"
import { type LaunchError, Refused } from "../../model/errors.ts"
import { Secrets } from "../../output/redact/Secrets.ts"
import { Entry, type Live } from "../Entry.ts"
import { startManager } from "../manager/manager.ts"
import type { Runtime } from "../Runtime.ts"
import { callerClosed, serviceClosed } from "./detach.ts"
import { Lease } from "./Lease.ts"
import { Lineage } from "./Lineage.ts"

export interface Started {
  readonly entry: Entry
  readonly live: Live
  readonly lease: Lease
}

const keyConflict = (plan: Plan, earlier: Entry, why: string): Refused => {
  const key = Secrets.of(plan.secrets).redactAgain(earlier.info.key ?? "")
  const message = `The key "${key}" belongs to job ${earlier.id}, which ${why}.`
  return new Refused({ reason: "KeyConflict", message })
}

/** Puts a new job under the lease, or the one that has the plan's key. It is checked and done in one synchronous step. */
const admit = (runtime: Runtime, plan: Plan, callbacks: Callbacks, lease: Lease): Effect.Effect<Entry, Refused> =>
  Effect.suspend(() => {
    const { registry, service } = runtime
    if (service.lease.isClosing) return Effect.fail(serviceClosed())
    if (lease.isClosing) return Effect.fail(callerClosed())
    const earlier = registry.withKey(plan)
    const leftovers = earlier && registry.leftoversOf(earlier)
    const givenUp = [earlier, leftovers].find((job) => job?.scope.owner === "nobody")?.state
    // The key starts afresh, but not beside the job that is still being stopped.
    if (givenUp?.isEnded === false) {
      return Effect.andThen(Effect.ignore(givenUp.outcome), admit(runtime, plan, callbacks, lease))
    }

    if (earlier === undefined || givenUp !== undefined || earlier.state.hasFailedToStart) {
      const entry = registry.add(plan, runtime, new Lineage(callbacks))
      if (!(entry instanceof Entry)) return Effect.fail(entry)
      entry.scope.apply({ _tag: "Leased", lease, handsOff: false })
      startManager(runtime, entry)
      return Effect.succeed(entry)
    }

    if (earlier.plan.identity !== plan.identity)
      return Effect.fail(keyConflict(plan, earlier, "has another command, folder, environment, input, output or ready"))
    if (earlier.state.isEnded && plan.ready !== undefined)
      return Effect.fail(keyConflict(plan, earlier, "has ended, and so cannot be ready. Restart it, or remove it"))
    if (!earlier.state.isEnded) earlier.scope.apply({ _tag: "Leased", lease, handsOff: false })
    if (leftovers?.state.isEnded === false) leftovers.scope.apply({ _tag: "Leased", lease, handsOff: true })
    if (lease.jobs.size === 0) lease.drop()
    // The first caller has handed the job off, and may well be gone, as after a restart of the program.
    const takesOutput = earlier.scope.owner === "service" && plan.givesJob === true && wantsOutput(callbacks)
    if (takesOutput && earlier.lineage.newest === earlier) earlier.lineage.replaceCallbacks(callbacks)
    if (plan.kind === "terminal") registry.list(earlier)
    return Effect.succeed(earlier)
  })

/** Starts a job that belongs to the current scope. A start that fails or is interrupted cleans up at once. */
export const startJob = (
  runtime: Runtime,
  plan: Plan,
  callbacks: Callbacks = {},
): Effect.Effect<Started, LaunchError, Scope.Scope> =>
  Effect.uninterruptibleMask((restore) =>
    Effect.gen(function* () {
      const callerGone = Deferred.makeUnsafe<void>()
      if (plan.streamed) yield* Effect.addFinalizer(() => Deferred.succeed(callerGone, undefined))
      const lease = yield* Lease.make
      lease.onEnd = callbacks.caller?.release
      const own = plan.streamed ? { ...callbacks, readerGone: Deferred.await(callerGone) } : callbacks
      const admitted = admit(runtime, plan, own, lease)
      const started = Effect.flatMap(admitted, (entry) =>
        Effect.map(Deferred.await(entry.state.started), (live) => ({ entry, live, lease })),
      )
      return yield* Effect.onError(restore(started), (cause) => lease.close(Exit.failCause(cause)))
    }),
  )
