import { Scheduler } from "effect"

export interface Tripwire {
  readonly scheduler: Scheduler.Scheduler
  /** Steps are counted only while this is set. */
  armed: boolean
  tripped: boolean
}

/**
 * A scheduler that stops whichever fiber takes step number `step`, and calls `onTrip` before that fiber goes on. With
 * a seed it also makes fibers yield at a third of all other steps, which gives another interleaving.
 */
export const tripwire = (step: number, seed: number | undefined, onTrip: () => void): Tripwire => {
  const usual = new Scheduler.MixedScheduler()
  let steps = 0
  let random = seed ?? 0
  const wire: Tripwire = {
    armed: false,
    tripped: false,
    scheduler: {
      executionMode: "async",
      makeDispatcher: () => usual.makeDispatcher(),
      shouldYield: (fiber) => {
        if (!wire.armed) return usual.shouldYield(fiber)
        // Effect runs up to 32 continuations inline without asking the scheduler. This count makes it ask each time.
        Object.assign(fiber, { currentOpCount: 31 })
        if (steps++ === step) {
          wire.tripped = true
          queueMicrotask(onTrip)
          return true
        }
        random = (Math.imul(random, 1664525) + 1013904223) >>> 0
        return seed !== undefined && random < 2 ** 32 / 3
      },
    },
  }
  return wire
}
