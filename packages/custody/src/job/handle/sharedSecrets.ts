// Data is exact, so a job that reads another's output as its `stdin` must mask that job's secrets as well as its own.
import { Deferred, Effect, Stream } from "../../effect.ts"
import { type Callbacks, ReadingJob } from "../../command/Callbacks.ts"
import type { Plan } from "../../model/Plan.ts"
import type { JobRef } from "../Backend.ts"

/** The secrets that each job of this process was started with or has been told, for those that have any. */
export const secretsOf = new WeakMap<JobRef, ReadonlyArray<string>>()

/** If the job's output is being read as another job's `stdin`, this tells that job its secrets. */
export const shareSecretsWithReader = (job: JobRef): Effect.Effect<void> =>
  Effect.flatMap(ReadingJob, (reader) => reader?.addSecrets(secretsOf.get(job) ?? []) ?? Effect.void)

/** Runs `start`. A job that is started within another's `stdin` passes on its own secrets, and those that it is told. */
export const sharingSecrets = Effect.fnUntraced(function* <E, R>(
  { secrets }: Plan,
  callbacks: Callbacks,
  start: (callbacks: Callbacks) => Effect.Effect<JobRef, E, R>,
): Effect.fn.Return<JobRef, E, R> {
  const reader = yield* ReadingJob
  const started = Deferred.makeUnsafe<JobRef>()
  const addSecrets = Effect.fnUntraced(function* (told: ReadonlyArray<string>) {
    if (told.length === 0) return
    const job = yield* Deferred.await(started)
    const known = new Set(secretsOf.get(job))
    const added = told.filter((secret) => !known.has(secret))
    secretsOf.set(job, [...known, ...added])
    if (reader !== undefined) yield* reader.addSecrets(added)
    // This runs within the job's `stdin`, so a defect fails that input before the secret is sent.
    yield* Effect.orDie(job.call("addSecrets", added))
  })
  if (reader !== undefined) yield* reader.addSecrets(secrets)
  const { stdin } = callbacks
  const isStream = stdin !== undefined && stdin !== "empty"
  const job = yield* start(
    isStream ? { ...callbacks, stdin: Stream.provideService(stdin, ReadingJob, { addSecrets }) } : callbacks,
  )
  if (secrets.length > 0 && !secretsOf.has(job)) secretsOf.set(job, secrets)
  Deferred.doneUnsafe(started, Effect.succeed(job))
  return job
})
