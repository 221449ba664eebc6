// How a `Shell` starts its commands. This one starts each by itself, and `session.ts` has the other.
import { Effect, Exit, type Scope } from "../../effect.ts"
import type { Command } from "../../command/pipeline.ts"
import { type Defaults, type Use, withDefaults } from "../../command/planFor.ts"
import type { StartError, StopFailed } from "../../model/errors.ts"
import type { ShellDefaults } from "../../model/options.ts"
import type { Result } from "../../model/Result.ts"
import type { StartOptions } from "../../model/waiting.ts"
import type { Backend, JobRef } from "../Backend.ts"
import { annotateSpan, startCommand } from "./start.ts"

export interface Running {
  readonly job: JobRef
  /** Waits for the job's end. */
  readonly outcome: Effect.Effect<Result, StopFailed>
}

export interface Runner {
  readonly backend: Backend
  /** `with` cannot fail, so bad defaults fail each command instead. */
  readonly defaults: Effect.Effect<Defaults, StartError>
  readonly start: (
    use: Use,
    command: Command,
    options: StartOptions | undefined,
  ) => Effect.Effect<Running, StartError, Scope.Scope>
  /** Runs the effect when it is its turn. `isWholeCommand` says whether it lasts until the command's end, or only its start. */
  readonly inTurn: <A, E, R>(effect: Effect.Effect<A, E, R>, isWholeCommand: boolean) => Effect.Effect<A, E, R>
  readonly with: (options: ShellDefaults) => Runner
}

export const outcomeOf = (job: JobRef): Running["outcome"] =>
  Effect.onExit(job.call("outcome"), (exit) =>
    Exit.isSuccess(exit) ? annotateSpan(exit.value) : Effect.flatMap(job.call("info"), annotateSpan),
  )

export const plainRunner = (backend: Backend, defaults: Runner["defaults"]): Runner => ({
  backend,
  defaults,
  start: (use, command, options) =>
    Effect.flatMap(defaults, (defaults) => startCommand({ backend, defaults }, use, command, options)).pipe(
      Effect.map((job) => ({ job, outcome: outcomeOf(job) })),
    ),
  inTurn: (effect) => effect,
  with: (options) =>
    plainRunner(
      backend,
      Effect.flatMap(defaults, (defaults) => withDefaults(defaults, options)),
    ),
})
