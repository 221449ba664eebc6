import { Effect, Predicate } from "../effect.ts"

/** The type of a callback allows no Effect that needs a service. */
const isRunnable = (outcome: unknown): outcome is Effect.Effect<unknown, object> => Effect.isEffect(outcome)

/** Calls a user's callback, and waits for the Effect or the promise that it gives, if any. Its failure is a defect. */
export const awaited = <A>(callback: (value: A) => unknown, value: A): Effect.Effect<unknown> =>
  Effect.suspend(() => {
    const outcome = callback(value)
    if (isRunnable(outcome)) return Effect.orDie(outcome)
    return Predicate.isPromiseLike(outcome) ? Effect.promise(() => outcome) : Effect.void
  })
