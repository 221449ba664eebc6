import { Effect, PubSub, type Scope, Stream } from "effect"
import type { JobEvent } from "../../model/listing.ts"

/** A subscriber that is further behind than this loses the oldest events. */
const backlog = 4096

export interface Events {
  readonly publish: (event: JobEvent) => void
  /** Gives `present`, and then every event since that was taken, so that a late subscriber misses no ending. */
  readonly after: (present: () => ReadonlyArray<JobEvent>) => Stream.Stream<JobEvent>
}

/** The streams end with the scope. */
export const makeEvents: Effect.Effect<Events, never, Scope.Scope> = Effect.gen(function* () {
  const hub = yield* PubSub.sliding<{ readonly serial: number; readonly event: JobEvent } | "end">(backlog)
  yield* Effect.addFinalizer(() => PubSub.end(hub, "end"))
  let serial = 0
  return {
    // Publishing to a sliding PubSub never waits. `publishUnsafe` would drop the newest event, not the oldest.
    publish: (event) => void Effect.runSync(PubSub.publish(hub, { serial: ++serial, event })),
    after: (present) =>
      Stream.unwrap(
        Effect.map(PubSub.subscribe(hub), (subscription) => {
          const known = serial
          const changes = Stream.fromSubscription(subscription).pipe(
            Stream.takeWhile((message) => message !== "end"),
            Stream.filter(({ serial }) => serial > known),
            Stream.map(({ event }) => event),
          )
          return Stream.concat(Stream.fromIterable(present()), changes)
        }),
      ),
  }
})
