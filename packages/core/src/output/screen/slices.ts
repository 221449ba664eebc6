// The host's budget for emulation. All screens share it, so many busy jobs stall the event loop no longer than one.
import { Effect } from "effect"

/** How long steps are taken before timers and I/O get their turn. A step that has begun is always finished. */
const sliceMillis = 5

/** Work that yields between short steps. */
export type Steps<A> = Generator<void, A, void>

/** Each takes one step of its work. They take turns, so a little work never waits for much. */
const waiting = new Set<() => void>()
let isScheduled = false

const runSlice = (): void => {
  const end = performance.now() + sliceMillis
  for (const step of waiting) {
    waiting.delete(step)
    step()
    if (performance.now() >= end) break
  }
  isScheduled = waiting.size > 0
  if (isScheduled) setImmediate(runSlice)
}

/** Does the work within the budget. An interruption takes effect between two steps. */
export const inSlices = <A>(work: () => Steps<A>): Effect.Effect<A> =>
  Effect.callback((resume, signal) => {
    const steps = work()
    const step = (): void => {
      if (signal.aborted) return
      try {
        const next = steps.next()
        if (next.done === true) resume(Effect.succeed(next.value))
        else waiting.add(step)
      } catch (defect) {
        resume(Effect.die(defect))
      }
    }
    waiting.add(step)
    if (!isScheduled) setImmediate(runSlice)
    isScheduled = true
  })

/** Does the work there and then, outside the budget. */
export const atOnce = <A>(steps: Steps<A>): A => {
  for (let next = steps.next(); ; next = steps.next()) if (next.done === true) return next.value
}
