import { performance } from "node:perf_hooks"
import { setImmediate } from "node:timers"
import { Effect, Scheduler } from "../effect.ts"

/** How many milliseconds of each turn of the event loop go to work on output, for all jobs together. */
const millisPerTurn = 5

let deadline: number | undefined
/** The fibers that wait to do their next piece of work, in the order of their arrival. */
const waiting = new Set<() => void>()

const hasTime = (): boolean => {
  if (deadline === undefined) {
    deadline = performance.now() + millisPerTurn
    setImmediate(nextTurn)
  }
  return performance.now() < deadline
}

const nextTurn = (): void => {
  deadline = undefined
  for (const proceed of waiting) {
    if (!hasTime()) break
    waiting.delete(proceed)
    proceed()
  }
}

/**
 * Run this before each bounded piece of work. It yields to the event loop once this turn's time is used up. With
 * `Effect.yieldNow` every busy fiber would do a piece in every turn, and the stall would grow with their number.
 */
export const yieldIfBusy: Effect.Effect<void> = Effect.withFiber((fiber) => {
  if (waiting.size === 0 && hasTime()) return Effect.void
  // `Effect.runSync` cannot wait for a later turn.
  if (fiber.getRef(Scheduler.Scheduler).executionMode === "sync") return Effect.void
  return Effect.callback<void>((resume) => {
    // Effect may have paused the fiber since the check above. Asking again ensures that a next turn is scheduled.
    if (hasTime() && waiting.size === 0) return resume(Effect.void)
    const proceed = (): void => resume(Effect.void)
    waiting.add(proceed)
    return Effect.sync(() => waiting.delete(proceed))
  })
})
