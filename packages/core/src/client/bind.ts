// Resources that last exactly as long as a job.
import { Cause, type Context, Deferred, Effect, Exit, Fiber, Option, Scope } from "effect"
import type { Entry } from "../job/Entry.ts"
import type { Binding } from "./Job.ts"
import { afterKill } from "../job/manager/stopTree.ts"

export const bind = <A, E, R>(
  entry: Entry,
  resource: Effect.Effect<A, E, R>,
  stopOnRelease: boolean,
): Effect.Effect<Binding<A>, E, Exclude<R, Scope.Scope>> =>
  Effect.uninterruptibleMask((restore) =>
    Effect.gen(function* () {
      const scope = Scope.makeUnsafe()
      const released = Deferred.makeUnsafe<void>()
      const close: Effect.Effect<void> = Effect.suspend(() => {
        entry.bindings?.delete(close)
        if (scope.state._tag === "Closed") return Deferred.await(released)
        return Scope.close(scope, Exit.void).pipe(
          Effect.catchCause((cause) => {
            const message = `A resource that was bound to job ${entry.id} failed to release: ${String(Cause.squash(cause))}`
            entry.report(message)
            return Effect.logWarning(entry.redact(message))
          }),
          Effect.ensuring(Deferred.succeed(released, undefined)),
        )
      })
      // Registered first, so that an end during the acquisition releases what has been acquired by then. A closed scope
      // releases at once whatever is added to it, which covers the rest.
      entry.bindings?.add(close)
      const value = yield* Effect.onError(restore(Scope.provide(resource, scope)), () => close)
      if (entry.bindings === undefined) yield* close

      const release = Effect.suspend(() => {
        const stopped = stopOnRelease ? entry.requestStop("requested") : Effect.void
        return Effect.andThen(Effect.uninterruptible(close), Effect.asVoid(stopped))
      })
      return { value, release }
    }),
  )

/** Starts every release at once, each in a fiber of its own, for `awaitReleases`. It does nothing a second time. */
export const startReleases = (entry: Entry, context: Context.Context<never>): ReadonlyArray<Fiber.Fiber<void>> => {
  const releases = [...(entry.bindings ?? [])]
  entry.bindings = undefined
  return releases.map((release) => Effect.runForkWith(context)(release))
}

/** A finalizer cannot be interrupted, so one that outlasts the bound is logged and left to finish by itself. */
export const awaitReleases = Effect.fnUntraced(function* (entry: Entry, releases: ReadonlyArray<Fiber.Fiber<void>>) {
  if (releases.length === 0) return
  const done = yield* Effect.timeoutOption(Fiber.awaitAll(releases), entry.plan.spec.grace + afterKill)
  if (Option.isNone(done)) yield* Effect.logWarning(`A resource that was bound to job ${entry.id} is slow to release.`)
})
