// A test runner ends a test that hangs with an error of its own, which shows nothing of the job. So an `expect` that may
// be in such a test says what it is waiting for before that.
import { Clock, Console, Effect } from "../../effect.ts"
import { attempt } from "../../model/attempt.ts"
import { toMillis } from "../../model/validate.ts"
import { conditionsIn, type WaitOptions } from "../../model/waiting.ts"
import type { JobRef } from "../Backend.ts"
import { realTime } from "../Timer.ts"

/** Most runners give a test 5 seconds. */
const patience = 3000

/** A wait that is interrupted sooner than this has more likely lost a race than hung. */
const shortestHang = 1000

/** Under a `TestClock` the console is a test's too, and prints nothing. */
const warn = (job: JobRef, options: WaitOptions, state: string): Effect.Effect<void> =>
  job.call("explainWait", options).pipe(
    Effect.flatMap((explanation) => Effect.logWarning(`${state} for ${explanation}`)),
    Effect.provideService(Console.Console, globalThis.console),
    Effect.ignore,
  )

export const warningOfHang = <A, E>(
  job: JobRef,
  options: WaitOptions,
  expecting: Effect.Effect<A, E>,
): Effect.Effect<A, E> =>
  Clock.clockWith((clock) => {
    const isRealClock = clock.constructor === realTime.clock.constructor
    const { timeout } = options ?? {}
    const isQuiet = timeout !== undefined && (isRealClock || attempt(() => toMillis(timeout)) === Infinity)
    if (isQuiet || conditionsIn(options ?? {}).length === 0) return expecting
    const began = realTime.now()
    const interrupted = (): Effect.Effect<unknown> => {
      const waited = realTime.now() - began
      const isUntold = waited >= shortestHang && waited < patience
      return isUntold
        ? realTime.use(Effect.timeoutOption(warn(job, options, "Interrupted while waiting"), 1000))
        : Effect.void
    }
    const stillWaiting = Effect.andThen(realTime.sleep(patience), warn(job, options, "Still waiting"))
    return Effect.onInterrupt(Effect.raceFirst(expecting, Effect.andThen(stillWaiting, Effect.never)), interrupted)
  })
