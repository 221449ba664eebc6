import { Effect, Predicate } from "effect"

/** Calls a user's callback, and waits for the Effect or the promise that it gives, if it gives one. */
export const awaited = <A>(callback: (value: A) => unknown, value: A): Effect.Effect<unknown, unknown> =>
  Effect.suspend(() => {
    const outcome = callback(value)
    // The callback's type allows no Effect that needs a service.
    if (Effect.isEffect(outcome)) return outcome as Effect.Effect<unknown, unknown>
    return Predicate.isPromiseLike(outcome) ? Effect.promise(() => outcome) : Effect.void
  })
