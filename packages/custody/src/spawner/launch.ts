// Starts the job for a request, and words a failure as `child_process.spawn` would.
import { resolve } from "node:path"
import { Effect, type Scope } from "../effect.ts"
import type { Plan } from "../model/Plan.ts"
import { which } from "../engine/locate.ts"
import { type Started, startJob } from "../job/ownership/start.ts"
import type { LocalInternals } from "../Jobs.ts"
import type { LaunchError } from "../model/errors.ts"
import { Secrets } from "../output/redact/Secrets.ts"
import { type SpawnerError, systemFailure } from "./failures.ts"
import { accessError, planOf, type ProcessRequest } from "./Request.ts"

const errnoFor = (error: LaunchError, { argv: [program], cwd }: Plan["spec"]): string | undefined => {
  if (error._tag !== "SpawnError") return undefined
  if (error.reason === "TimedOut") return "ETIMEDOUT"
  // The engines report ENOENT for any path that cannot be resolved, whereas Node tells ENOTDIR and ELOOP apart.
  const exact = error.reason === "NotFound" && program.includes("/") ? accessError(resolve(cwd, program)) : undefined
  return exact ?? error.code
}

/** Like `execvp`, which Node calls, this hands an executable without a `#!` line to `sh`. */
const throughSh = ({ spec, ...plan }: Plan): Plan => {
  const [program, ...args] = spec.argv
  return { ...plan, spec: { ...spec, argv: ["/bin/sh", which(program, spec.cwd, spec.env.PATH) ?? program, ...args] } }
}

/** Starts a job that belongs to the scope. */
export const launch = (
  { runtime, defaults }: LocalInternals,
  request: ProcessRequest,
): Effect.Effect<Started, SpawnerError, Scope.Scope> =>
  Effect.flatMap(planOf(defaults, request), (plan) =>
    startJob(runtime, plan).pipe(
      Effect.catchIf(
        (error) => error._tag === "SpawnError" && error.code === "ENOEXEC",
        () => startJob(runtime, throughSh(plan)),
      ),
      Effect.mapError((error) =>
        systemFailure(
          "spawn",
          plan.command,
          error.message,
          errnoFor(error, plan.spec),
          `spawn ${Secrets.of(plan.secrets).redact(request.program)}`,
        ),
      ),
    ),
  )
