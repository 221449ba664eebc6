import { Channel, type Context, Effect, Exit, type Scope, Stream } from "../../effect.ts"
import type { Backend, JobRef } from "../Backend.ts"
import { type Callbacks, CallerContext } from "../../command/Callbacks.ts"
import type { Command } from "../../command/pipeline.ts"
import type { StartError } from "../../model/errors.ts"
import type { CommandOptions } from "../../model/options.ts"
import type { JobInfo } from "../../model/Result.ts"
import type { StartOptions, WaitFailed } from "../../model/waiting.ts"
import { Secrets } from "../../output/redact/Secrets.ts"
import { sharingSecrets } from "./sharedSecrets.ts"
import { makeJob } from "./handle.ts"
import type { Job } from "../../Job.ts"
import { type Defaults, planFor, type Planned, type Use } from "../../command/planFor.ts"

/** All that the three services have of their layer. */
export interface Internals {
  readonly backend: Backend
  readonly defaults: Defaults
}

/** Puts what is known of a job on the current span. */
export const annotateSpan = ({ id, command, pid, status, exitCode, stopReason }: JobInfo): Effect.Effect<void> =>
  Effect.annotateCurrentSpan({
    "custody.job.id": id,
    "custody.job.status": status,
    "process.command_line": command.slice(0, 1000),
    ...(pid !== undefined && { "process.pid": pid }),
    ...(exitCode !== undefined && { "process.exit.code": exitCode }),
    ...(stopReason !== undefined && { "custody.job.stop_reason": stopReason }),
  })

/** The Effects and the Stream in a command's options run with the caller's context, for as long as it owns the job. */
const inContextOfCaller = (callbacks: Callbacks, context: Context.Context<never>): Callbacks => {
  const { stdin, onLine, onOutput } = callbacks
  const isStream = stdin !== undefined && stdin !== "empty"
  if (!isStream && (onLine ?? onOutput) === undefined) return callbacks
  const caller = new CallerContext(context)
  if (!isStream) return { ...callbacks, caller }
  const pulls = Channel.fromTransform((_, scope) =>
    Effect.map(caller.provide(Channel.toPullScoped(Stream.toChannel(stdin), scope)), caller.provide),
  )
  return { ...callbacks, caller, stdin: Stream.fromChannel(pulls) }
}

/** Starts what has been planned. It belongs to the current scope. */
export const startPlanned = (
  backend: Backend,
  { plan, callbacks: planned }: Planned,
  { onCallbackFailure }: Use,
): Effect.Effect<JobRef, StartError, Scope.Scope> =>
  Effect.contextWith((context: Context.Context<never>) => {
    const onFailure = (message: string): void => onCallbackFailure?.(Secrets.of(plan.secrets).redact(message))
    return sharingSecrets(plan, { ...planned, onFailure }, (callbacks) =>
      backend.start(plan, inContextOfCaller(callbacks, context)),
    )
  })

export const startCommand = (
  { backend, defaults }: Internals,
  use: Use,
  command: Command,
  options: StartOptions | undefined,
): Effect.Effect<JobRef, StartError, Scope.Scope> =>
  Effect.flatMap(planFor(defaults, use, command, options), (planned) => startPlanned(backend, planned, use))

/** Starts a command, which belongs to the current scope. Only with `ready` can that fail with `WaitFailed`. */
export interface Start {
  (
    command: Command,
    options?: CommandOptions & { readonly ready?: undefined },
  ): Effect.Effect<Job, StartError, Scope.Scope>
  (command: Command, options: StartOptions | undefined): Effect.Effect<Job, StartError | WaitFailed, Scope.Scope>
}

/** Gives the job once it is ready, or the restart that has replaced it meanwhile. */
const whenReady = (backend: Backend, job: JobRef): Effect.Effect<JobRef, StartError | WaitFailed> =>
  Effect.gen(function* () {
    const id = yield* job.call("ready")
    if (id === job.id) return job
    const { owner } = yield* job.call("info")
    // One that has been removed already has ended, as the first has.
    return yield* Effect.catchTag(backend.get(id, { owner }), "JobNotFound", () => Effect.succeed(job))
  }).pipe(Effect.onError((cause) => job.abandon(Exit.failCause(cause))))

/** The `start` of `Shell` and of `TerminalManager`. */
export const starting = (
  backend: Backend,
  kind: "shell" | "terminal",
  start: (
    use: Use,
    command: Command,
    options: StartOptions | undefined,
  ) => Effect.Effect<JobRef, StartError, Scope.Scope>,
): Start =>
  Effect.fn(kind === "shell" ? "Shell.start" : "TerminalManager.start")(function* (
    command: Command,
    options?: StartOptions,
  ) {
    const first = yield* start({ kind, gives: "job" }, command, options)
    const job = options?.ready === undefined ? first : yield* whenReady(backend, first)
    yield* Effect.flatMap(job.call("info"), annotateSpan)
    return makeJob(job)
  }) as Start
