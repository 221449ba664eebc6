import { Effect } from "../../effect.ts"
import type { Live } from "../Entry.ts"
import type { Timer } from "../Timer.ts"

/**
 * Waits until `millis` have passed since `last()`. A job does not count as silent while we pause it or its output is
 * unread.
 */
export const silence = Effect.fnUntraced(function* (
  time: Timer,
  { tree, output }: Live,
  millis: number,
  last: () => number,
): Effect.fn.Return<void> {
  const left = (): number => (output.feed.paused ? millis : last() + millis - time.now())
  do {
    yield* time.sleep(Math.max(1, left()))
    if (left() <= 0) yield* tree.drain
  } while (left() > 0 || output.feed.paused)
})

/** Waits for this long, from now on, without output, input or a resize. */
export const quiet = (time: Timer, live: Live, millis: number): Effect.Effect<void> =>
  Effect.suspend(() => {
    const since = time.now()
    return silence(time, live, millis, () => Math.max(since, live.output.lastActivityAt))
  })

/** After this long without output, a few bytes that could begin a secret are shown all the same. */
const pause = 100

export const letPromptsThrough = (time: Timer, live: Live): Effect.Effect<never> => {
  const { output } = live
  return output.changed
    .until(() => output.feed.canLetThrough)
    .pipe(
      Effect.andThen(silence(time, live, pause, () => output.lastOutputAt)),
      Effect.map(() => output.letThrough()),
      Effect.forever,
    )
}
