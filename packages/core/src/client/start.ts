import { Effect, type Scope } from "effect"
import { makeJob } from "./handle.ts"
import type { Job, StartError } from "./Job.ts"
import { annotateSpan } from "../job/manager/metrics.ts"
import { startJob } from "../job/ownership/start.ts"
import type { Plan } from "../backend/Plan.ts"
import type { Runtime } from "../job/Runtime.ts"

/** Starts a job that belongs to the current scope. */
export const start = Effect.fnUntraced(function* (
  runtime: Runtime,
  plan: Plan,
): Effect.fn.Return<Job, StartError, Scope.Scope> {
  const { entry, live, hold } = yield* startJob(runtime, plan, yield* Effect.scope)
  yield* annotateSpan(entry.info)
  return makeJob(runtime, entry, live, hold)
})
