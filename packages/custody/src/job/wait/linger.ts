import { Effect } from "../../effect.ts"

/** The milliseconds between two looks. */
const step = 10

/**
 * Sleeps for a linger. Time in which a slow reader blocks the leftovers does not count, since they could not use it.
 */
export const lingerUnlessHeldUp = Effect.fnUntraced(function* (
  millis: number,
  isHeldUp: Effect.Effect<boolean>,
): Effect.fn.Return<void> {
  let left = millis
  do {
    yield* Effect.sleep(Math.min(left, step))
    while (yield* isHeldUp) yield* Effect.sleep(step)
    left -= step
  } while (left > 0)
})
