import { Effect, type Scope } from "effect"
import { makeJob } from "./handle.ts"
import type { Job, StartError } from "./Job.ts"
import { annotateSpan } from "./metrics.ts"
import { startJob } from "./ownership.ts"
import type { Plan } from "./Plan.ts"
import type { Runtime } from "./Runtime.ts"

/** Starts a job that belongs to the current scope. */
export const start = Effect.fnUntraced(function* (
  runtime: Runtime,
  plan: Plan,
): Effect.fn.Return<Job, StartError, Scope.Scope> {
  const { entry, live, hold } = yield* startJob(runtime, plan, yield* Effect.scope)
  yield* annotateSpan(entry.info)
  return makeJob(runtime, entry, live, hold)
})
