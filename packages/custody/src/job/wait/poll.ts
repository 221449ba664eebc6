// Polls for conditions that the system does not announce.
import { Effect, Predicate, Schedule, Semaphore } from "../../effect.ts"
import { portWaits } from "../../engine/inspect/PortWaits.ts"
import type { Entry } from "../Entry.ts"

const firstPause = 10
const growth = 1.2
const longestPause = 100

const backoff = Schedule.min([Schedule.exponential(firstPause, growth), Schedule.spaced(longestPause)])

export const poll = <A, E>(ask: Effect.Effect<A | undefined, E>): Effect.Effect<A, E> =>
  Effect.repeat(ask, { schedule: backoff, until: Predicate.isNotUndefined }) as Effect.Effect<A, E>

/** False on a fake engine, whose processes live on the layer's clock and are unknown to the machine. */
export const isReal = ({ layer }: Entry): boolean => layer.time !== layer.layerTime

/** Waits that are due together start their checks one at a time, each in its own turn of the event loop. */
const onePerTurn = Semaphore.makeUnsafe(1).withPermit(Effect.yieldNow)

/** Like `poll`, for a check that depends on a port. The more such waits there are, the less often each one checks. */
export const pollPort = <A, E>(
  entry: Entry,
  port: number | "any",
  ask: Effect.Effect<A | undefined, E>,
): Effect.Effect<A, E> =>
  isReal(entry)
    ? Effect.gen(function* () {
        const woken = yield* portWaits.join(port)
        for (let pause = firstPause; ; pause = Math.min(pause * growth, longestPause)) {
          woken.closeUnsafe()
          if (portWaits.pause > 0) yield* onePerTurn
          const answer = yield* portWaits.sharing(ask, pause === firstPause)
          if (answer !== undefined) return answer
          yield* Effect.raceFirst(woken.await, Effect.sleep(Math.max(pause, portWaits.pause)))
        }
      }).pipe(Effect.scoped)
    : poll(ask)
