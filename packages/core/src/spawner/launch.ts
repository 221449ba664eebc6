// Starts the job for a request, and words a failure as `child_process.spawn` would.
import { resolve } from "node:path"
import { Deferred, Effect, type Scope } from "effect"
import { isSignal } from "../common/signals.ts"
import type { Tree } from "../engine/Engine.ts"
import { which } from "../engine/locate.ts"
import type { LaunchError } from "../job/manager/launch.ts"
import { type Started, startJob } from "../job/ownership/start.ts"
import type { Plan } from "../backend/Plan.ts"
import type { Runtime } from "../job/Runtime.ts"
import { Attachment } from "./Attachment.ts"
import { type Failure, systemFailure } from "./failures.ts"
import { obstacleTo, planOf, type Request } from "./Request.ts"

export interface Launched extends Started {
  readonly attachment: Attachment
}

const errnoFor = (error: LaunchError, { argv: [program], cwd }: Plan["spec"]): string | undefined => {
  if (error._tag !== "SpawnError") return undefined
  if (error.reason === "TimedOut") return "ETIMEDOUT"
  // The engines call any path that leads nowhere missing, where Node tells ENOTDIR and ELOOP apart.
  const exact = error.reason === "NotFound" && program.includes("/") ? obstacleTo(resolve(cwd, program)) : undefined
  return exact ?? error.code
}

/** Like `execvp`, which Node calls, this hands an executable without a `#!` line to `sh`. */
const throughSh = ({ spec, ...plan }: Plan): Plan => {
  const [program, ...args] = spec.argv
  return { ...plan, spec: { ...spec, argv: ["/bin/sh", which(program, spec.cwd, spec.env.PATH) ?? program, ...args] } }
}

/** The job belongs to the scope. */
export const launch = Effect.fnUntraced(function* (
  runtime: Runtime,
  request: Request,
): Effect.fn.Return<Launched, Failure, Scope.Scope> {
  const scope = yield* Effect.scope
  const attached = Deferred.makeUnsafe<Attachment>()
  const admitted = Deferred.makeUnsafe<Started>()
  const stop = Effect.map(Deferred.await(admitted), ({ entry }) => void entry.requestStop("requested"))
  const attach = (tree: Tree): Effect.Effect<Tree, never, Scope.Scope> => {
    const attachment = new Attachment(tree, {
      command: plan.command,
      linger: plan.linger,
      killSignal: isSignal(request.killSignal) ? request.killSignal : "SIGTERM",
      isServiceClosed: () => runtime.table.closed,
      onFailure: request.stopOnFailure ? stop : Effect.void,
    })
    return Effect.andThen(Deferred.succeed(attached, attachment), attachment.managed)
  }
  const plan: Plan = { ...(yield* planOf(runtime.defaults, request)), attach }
  const started = yield* startJob(runtime, plan, scope).pipe(
    Effect.catchIf(
      (error) => error._tag === "SpawnError" && error.code === "ENOEXEC",
      () => startJob(runtime, throughSh(plan), scope),
    ),
    Effect.mapError((error) => systemFailure("spawn", plan.command, error.message, errnoFor(error, plan.spec))),
  )
  yield* Deferred.succeed(admitted, started)
  return { ...started, attachment: yield* Deferred.await(attached) }
})
