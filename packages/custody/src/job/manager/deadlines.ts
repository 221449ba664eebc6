import { Effect } from "../../effect.ts"
import type { Entry, Live } from "../Entry.ts"
import { silence } from "../wait/silence.ts"

/** A timeout bounds the leader. What follows its exit has bounds of its own, and may wait for a slow reader. */
const stopForDeadline = (entry: Entry, reason: "timeout" | "idle"): Effect.Effect<void> =>
  Effect.suspend(() => (entry.state.isLeaderGone ? Effect.void : Effect.ignore(entry.stop({ reason }, false))))

/** A timer that fires this late shows that the host was suspended or blocked. */
const stall = 250

/**
 * While the host is suspended nobody reads a job's output, so even a quick job waits on its full pipe. If output was
 * waiting, the job therefore gets the lost time back, once, with a second for what was lost before the deadline.
 */
export const enforceTimeout = Effect.fnUntraced(function* (entry: Entry, { tree, output }: Live) {
  const { requests, layer } = entry
  let extended: typeof requests.timeout | undefined
  requests.setTimeout(entry.plan.timeout ?? Infinity)
  while (true) {
    yield* layer.layerTime.sleepUntil(() => requests.timeout.at, requests.changed)
    const { timeout } = requests
    const late = layer.layerTime.now() - timeout.at
    const isStalled = late > stall && timeout !== extended
    if (isStalled) yield* tree.drain
    if (requests.timeout !== timeout) continue
    const wasHeldUp = isStalled && output.idleSince > timeout.at
    // A job that outlives its timeout can be given another.
    requests.setTimeout(wasHeldUp ? Math.min(timeout.millis, late + 1000) : Infinity)
    extended = requests.timeout
    if (!wasHeldUp) yield* stopForDeadline(entry, "timeout")
  }
})

export const enforceIdleTimeout = (entry: Entry, live: Live, millis: number): Effect.Effect<void> =>
  Effect.andThen(
    silence(entry.layer.layerTime, live, millis, () => live.output.idleSince),
    stopForDeadline(entry, "idle"),
  )
