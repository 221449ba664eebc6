// A spawner's `unref`, which lets a job's processes outlive its caller, the layer and the host.
import { Effect, Scope } from "../../effect.ts"
import type { Refused } from "../../model/errors.ts"
import type { Runtime } from "../Runtime.ts"
import { detach } from "./detach.ts"
import type { Started } from "./start.ts"

/**
 * Hands a caller's job to the service, which keeps it so that its handle still works. If `unref` has been taken back by the
 * time that the caller's scope closes, the job is stopped then.
 */
export const handOffUnrefd = Effect.fnUntraced(function* (
  runtime: Runtime,
  { entry, lease }: Started,
  caller: Scope.Scope,
): Effect.fn.Return<void, Refused> {
  if (entry.scope.owner !== "callers" || entry.state.isEnded) return
  yield* detach(runtime, entry, lease, "now")
  // A stop that fails has already been logged.
  const stop = Effect.suspend(() =>
    entry.requests.isUnrefd ? Effect.void : Effect.ignore(entry.stop({ reason: "requested" })),
  )
  yield* Scope.addFinalizer(caller, stop)
})
