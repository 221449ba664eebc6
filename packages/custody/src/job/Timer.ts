import { Clock, Duration, Effect } from "../effect.ts"
import type { Condition } from "../model/Condition.ts"

/** Tells and waits for time on one clock, whichever fiber asks. Times are monotonic milliseconds. */
export class Timer {
  readonly clock: Clock.Clock

  constructor(clock: Clock.Clock) {
    this.clock = clock
  }

  readonly now = (): number => Number(this.clock.monotonicTimeNanosUnsafe()) / 1e6

  /** Makes the effect's own sleeps, timeouts and schedules follow this clock. */
  readonly use = <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
    Effect.provideService(effect, Clock.Clock, this.clock)

  sleep(millis: number): Effect.Effect<void> {
    return this.clock.sleep(Duration.millis(Math.ceil(millis)))
  }

  /** Sleeps until a time that may move meanwhile, as long as `changed` then fires. */
  sleepUntil(time: () => number, changed: Condition): Effect.Effect<void> {
    return Effect.suspend(() => {
      const until = time()
      if (until <= this.now()) return Effect.void
      const moved = changed.until(() => time() !== until)
      const woken = until === Infinity ? moved : Effect.raceFirst(moved, this.sleep(until - this.now()))
      return Effect.andThen(woken, this.sleepUntil(time, changed))
    })
  }
}

export const realTime = new Timer(Clock.Clock.defaultValue())

export interface Timers {
  /** The time that processes live in. It is real for real processes, which a `TestClock` could only leave hanging. */
  readonly time: Timer
  /** The layer's clock, for `timeout`, `idleTimeout` and the caller's callbacks. */
  readonly layerTime: Timer
}
