import { Effect } from "effect"
import type { Entry, Live } from "./Entry.ts"

/** Waits until `last()` lies this far back. A job that we hold up is not silent, nor one whose output is unread. */
export const silence = Effect.fnUntraced(function* (
  entry: Entry,
  { tree, output }: Live,
  millis: number,
  last: () => number,
): Effect.fn.Return<void> {
  const left = (): number => (output.feed.paused ? millis : last() + millis - entry.now())
  do {
    yield* entry.sleep(Math.max(1, left()))
    if (left() <= 0) yield* tree.drain
  } while (left() > 0 || output.feed.paused)
})

const timeout = Effect.fnUntraced(function* (entry: Entry): Effect.fn.Return<void> {
  while (entry.deadline > entry.now()) {
    const { deadline } = entry
    const moved = entry.changed.until(() => entry.deadline !== deadline)
    yield* deadline === Infinity ? moved : Effect.raceFirst(moved, entry.sleep(deadline - entry.now()))
  }
  entry.deadline = Infinity
})

/** Asks for a stop each time the timeout strikes. */
export const enforceTimeout = (entry: Entry): Effect.Effect<never> =>
  Effect.forever(Effect.flatMap(timeout(entry), () => Effect.ignore(entry.requestStop("timeout"))))

export const enforceIdleTimeout = (entry: Entry, live: Live): Effect.Effect<void> =>
  silence(entry, live, entry.plan.idleTimeout, () => live.output.lastOutputAt).pipe(
    Effect.flatMap(() => Effect.ignore(entry.requestStop("idle"))),
  )

/** After this long without output, a few bytes that could begin a secret are shown all the same. */
const pause = 100

export const letPromptsThrough = (entry: Entry, live: Live): Effect.Effect<never> => {
  const { output } = live
  return output.changed
    .until(() => output.feed.canLetThrough)
    .pipe(
      Effect.andThen(silence(entry, live, pause, () => output.lastOutputAt)),
      Effect.map(() => output.feed.letThrough()),
      Effect.forever,
    )
}
