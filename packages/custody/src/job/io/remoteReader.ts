// A caller in another process can ask for a job's stream only a round trip after the start. By then a fast job could
// have passed its cap, and the caller would be too late however promptly it had asked.
import { Effect } from "../../effect.ts"
import type { Timer } from "../Timer.ts"
import type { Output } from "./Output.ts"

/** For how many milliseconds from its start a job may be paused for its first reader. */
const patience = 1000

/** Under a smaller cap, ordinary output would be held up too. */
const leastFlood = 4 * 1024 * 1024

/** Pauses a flood at half of the cap, until a reader has come or its time is up. */
export const holdForRemoteReader = Effect.fnUntraced(function* (
  time: Timer,
  output: Output,
  cap: number,
): Effect.fn.Return<void> {
  const deadline = time.now() + patience
  const { streams } = output
  const isAwaited = (): boolean => !streams.hasReader("stdout") && !streams.hasReader("stderr") && time.now() < deadline
  yield* output.changed.until(() => output.bytes >= Math.max(cap / 2, leastFlood) || !isAwaited())
  if (!isAwaited()) return
  const setBehind = output.feed.backpressure()
  const hold = Effect.raceFirst(
    streams.subscribed.until(() => !isAwaited()),
    time.sleep(deadline - time.now()),
  )
  setBehind(true)
  yield* Effect.ensuring(
    hold,
    Effect.sync(() => setBehind(false)),
  )
})
