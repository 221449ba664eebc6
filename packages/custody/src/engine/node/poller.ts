// Nothing tells us when a process that is not our child dies, so we look again, after pauses that grow.
import { Effect } from "effect"

/** In milliseconds. */
const longestPause = 250

export interface Poller {
  /** Waits in real time, and with `ref` keeps the host alive meanwhile. */
  readonly pause: (ref: boolean) => Effect.Effect<void>
  /** Ends the pauses under way, and makes the next ones short again. */
  readonly hurry: () => void
}

/** Makes a poller, whose first pause is a millisecond. */
export const makePoller = (): Poller => {
  const sleepers = new Set<() => void>()
  let length = 1
  return {
    pause: (ref) =>
      Effect.callback<void>((resume) => {
        const cancel = (): void => {
          clearTimeout(timer)
          sleepers.delete(wake)
        }
        const wake = (): void => {
          cancel()
          resume(Effect.void)
        }
        const timer = setTimeout(wake, length)
        if (!ref) timer.unref()
        length = Math.min(length * 1.25, longestPause)
        sleepers.add(wake)
        return Effect.sync(cancel)
      }),
    hurry: () => {
      length = 1
      for (const wake of Array.from(sleepers)) wake()
    },
  }
}
