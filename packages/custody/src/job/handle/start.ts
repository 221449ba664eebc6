import { Effect, type Scope } from "../../effect.ts"
import type { Backend, JobRef } from "../Backend.ts"
import type { Command } from "../../command/pipeline.ts"
import type { StartError } from "../../model/errors.ts"
import type { CommandOptions } from "../../model/options.ts"
import type { JobInfo } from "../../model/Result.ts"
import { Secrets } from "../../output/redact/Secrets.ts"
import { sharingSecrets } from "./sharedSecrets.ts"
import { makeJob } from "./handle.ts"
import type { Job } from "../../Job.ts"
import { type Defaults, planFor, type Use } from "../../command/planFor.ts"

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

/** Starts a command, which belongs to the current scope. */
export const startCommand = (
  { backend, defaults }: Internals,
  use: Use,
  command: Command,
  options: CommandOptions | undefined,
  onCallbackFailure?: (message: string) => void,
): Effect.Effect<JobRef, StartError, Scope.Scope> =>
  Effect.flatMap(planFor(defaults, use, command, options), ({ plan, callbacks: planned }) => {
    const onFailure = (message: string): void => onCallbackFailure?.(Secrets.of(plan.secrets).redact(message))
    return sharingSecrets(plan, { ...planned, onFailure }, (callbacks) => backend.start(plan, callbacks))
  })

/** The `start` of `Shell` and of `TerminalManager`. */
export const start = Effect.fnUntraced(function* (
  jobs: Internals,
  kind: Use["kind"],
  command: Command,
  options: CommandOptions | undefined,
): Effect.fn.Return<Job, StartError, Scope.Scope> {
  const job = yield* startCommand(jobs, { kind, gives: "job" }, command, options)
  yield* Effect.flatMap(job.call("info"), annotateSpan)
  return makeJob(job)
})
