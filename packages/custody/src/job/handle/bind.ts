// Resources that last exactly as long as a job.
import { Cause, Deferred, Effect, Exit, Scope } from "../../effect.ts"
import type { JobRef } from "../Backend.ts"
import type { Binding } from "../../Job.ts"

export const bind = <A, E, R>(
  job: JobRef,
  resource: Effect.Effect<A, E, R>,
  stopOnRelease: boolean,
): Effect.Effect<Binding<A>, E, Exclude<R, Scope.Scope>> =>
  Effect.uninterruptibleMask((restore) =>
    Effect.gen(function* () {
      const scope = Scope.makeUnsafe()
      const released = Deferred.makeUnsafe<void>()
      let isAcquired = false
      const warn = (cause: Cause.Cause<never>): Effect.Effect<void> =>
        Effect.ignore(
          job.call(
            "warn",
            `A resource that was bound to job ${job.id} failed to release: ${String(Cause.squash(cause))}`,
          ),
        )
      const close = (exit: Exit.Exit<unknown, unknown>): Effect.Effect<void> =>
        Effect.suspend(() => {
          if (scope.state._tag === "Closed") return Deferred.await(released)
          // An acquisition that the job's end cuts short has not succeeded, so it must not commit anything.
          const closing = Scope.closeUnsafe(scope, isAcquired || Exit.isFailure(exit) ? exit : Exit.interrupt())
          return Effect.ensuring(Effect.catchCause(closing ?? Effect.void, warn), Deferred.succeed(released, undefined))
        })

      // It is bound first, so that an end during the acquisition releases what has been acquired by then. A closed scope
      // releases at once whatever is added to it, which covers the rest.
      const endedWith = yield* Scope.provide(job.bind(close), scope)
      const value = yield* Effect.onError(restore(Scope.provide(resource, scope)), (cause) =>
        close(Exit.failCause(cause)),
      )
      isAcquired = true
      if (endedWith !== undefined) yield* close(endedWith)

      const release = Effect.uninterruptible(close(Exit.void))
      if (!stopOnRelease) return { value, release }
      const stopped = Effect.andThen(Effect.ignore(job.call("requestStop")), job.call("outcome"))
      return { value, release: Effect.all([stopped, release], { concurrency: 2, discard: true }) }
    }),
  )
