// Keeps one viewer's keys in order. Each call runs in a fiber of its own, and those could overtake one another.
import { Deferred, Effect, Queue, type Scope } from "effect"
import { Refused } from "effect-custody"

/** With this many bytes typed that the job has not taken, more are refused. */
const mostWaiting = 16 * 2 ** 20
/** About what a waiting call holds besides its bytes. */
const perCall = 1024

/** It gives `send` its place as it is called, before the effect that it returns is run. */
type InOrder = <E>(keys: Uint8Array, send: Effect.Effect<void, E>) => Effect.Effect<void, E | Refused>

export const makeKeyQueue: Effect.Effect<InOrder, never, Scope.Scope> = Effect.gen(function* () {
  const queue = yield* Queue.unbounded<Effect.Effect<unknown>>()
  yield* Effect.forkScoped(Effect.forever(Effect.flatten(Queue.take(queue)), { disableYield: true }))
  let waiting = 0
  return <E>(keys: Uint8Array, send: Effect.Effect<void, E>) => {
    const cost = keys.length + perCall
    if (waiting + cost > mostWaiting) {
      return Effect.fail(new Refused({ reason: "InputFull", message: "The job is not reading its input." }))
    }
    waiting += cost
    const sent = Deferred.makeUnsafe<void, E>()
    Queue.offerUnsafe(
      queue,
      Effect.map(Deferred.into(send, sent), () => (waiting -= cost)),
    )
    return Deferred.await(sent)
  }
})
