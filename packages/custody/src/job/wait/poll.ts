// Asks again and again about what the system does not announce.
import { Effect, Predicate, Schedule, Semaphore } from "effect"
import { portWaits } from "../../engine/inspect/PortWaits.ts"
import type { Entry } from "../Entry.ts"

const [firstPause, growth, longestPause] = [10, 1.5, 100]

const evermoreRarely = Schedule.min([Schedule.exponential(firstPause, growth), Schedule.spaced(longestPause)])

export const poll = <A, E>(ask: Effect.Effect<A | undefined, E>): Effect.Effect<A, E> =>
  Effect.repeat(ask, { schedule: evermoreRarely, until: Predicate.isNotUndefined }) as Effect.Effect<A, E>

/** A fake engine's processes live on the layer's clock, and the machine knows nothing of them. */
export const isReal = ({ layer }: Entry): boolean => layer.time !== layer.layerTime

/** Waits that are due together begin their questions one in each turn of the event loop. */
const ownTurn = Semaphore.makeUnsafe(1).withPermit(Effect.yieldNow)

/** The same as `poll`, for an answer that depends on a port. All such waits share one budget. */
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
          if (portWaits.pause > 0) yield* ownTurn
          const answer = yield* portWaits.sharing(ask, pause === firstPause)
          if (answer !== undefined) return answer
          yield* Effect.raceFirst(woken.await, Effect.sleep(Math.max(pause, portWaits.pause)))
        }
      }).pipe(Effect.scoped)
    : poll(ask)
