import { Effect } from "effect"
import type { Entry, Live } from "../Entry.ts"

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

/** A timeout bounds the leader. What follows its exit has bounds of its own, and may wait for a slow reader. */
const strike = (entry: Entry, reason: "timeout" | "idle"): Effect.Effect<void> =>
  Effect.suspend(() => (entry.isLeaderGone ? Effect.void : Effect.ignore(entry.requestStop(reason, undefined, false))))

/** A job that outlives its timeout can be given another. */
export const enforceTimeout = (entry: Entry): Effect.Effect<never> =>
  entry
    .sleepUntil(() => entry.deadline)
    .pipe(
      Effect.map(() => (entry.deadline = Infinity)),
      Effect.andThen(strike(entry, "timeout")),
      Effect.forever,
    )

export const enforceIdleTimeout = (entry: Entry, live: Live): Effect.Effect<void> =>
  Effect.andThen(
    silence(entry, live, entry.plan.idleTimeout, () => live.output.lastOutputAt),
    strike(entry, "idle"),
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
