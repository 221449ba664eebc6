// Data is exact, so a job that reads another's output as its `stdin` must mask that job's secrets as well as its own.
import { Deferred, Effect } from "effect"
import type { Backend, JobRef } from "../Backend.ts"
import { type Callbacks, type Plan, ReadingJob, type TellReader } from "../../command/Plan.ts"

/** The secrets that each job of this process was started with or has been told, for those that have any. */
const secretsOf = new WeakMap<JobRef, ReadonlyArray<string>>()

/** Gives whether the job's output is being read as another's `stdin`. That one is then told its secrets. */
export const feedsReader = (job: JobRef): Effect.Effect<boolean> =>
  Effect.flatMap(ReadingJob, (tell) =>
    tell === undefined ? Effect.succeed(false) : Effect.as(tell(secretsOf.get(job) ?? []), true),
  )

/** Runs `start`. A job that is started within another's `stdin` tells it its secrets, and those that it is told. */
export const sharingSecrets = Effect.fnUntraced(function* <E, R>(
  backend: Backend,
  { secrets }: Plan,
  callbacks: Callbacks,
  start: (callbacks: Callbacks) => Effect.Effect<JobRef, E, R>,
): Effect.fn.Return<JobRef, E, R> {
  const [tellNext, started] = [yield* ReadingJob, Deferred.makeUnsafe<JobRef>()]
  const tellReader: TellReader = Effect.fnUntraced(function* (told) {
    if (told.length === 0) return
    const job = yield* Deferred.await(started)
    const known = new Set(secretsOf.get(job))
    const added = told.filter((secret) => !known.has(secret))
    secretsOf.set(job, [...known, ...added])
    if (tellNext !== undefined) yield* tellNext(added)
    // A job that takes no more input will not get the secret either. Any other failure fails its input.
    for (const secret of added) {
      yield* Effect.catch(backend.write(job, "", secret), (error) =>
        error._tag === "Refused" && error.reason !== "InputClosed" ? Effect.die(error) : Effect.void,
      )
    }
  })
  if (tellNext !== undefined) yield* tellNext(secrets)
  const job = yield* start({ ...callbacks, tellReader })
  if (secrets.length > 0 && !secretsOf.has(job)) secretsOf.set(job, secrets)
  Deferred.doneUnsafe(started, Effect.succeed(job))
  return job
})
