// A layer's link. When one is lost, the next request that is not about one of its jobs makes another.
import { Effect, Exit, Scope, Semaphore } from "effect"
import type { InvalidOptions, Refused, Unavailable } from "effect-custody"
import { Pulse, serviceClosed } from "#far"
import { unavailable } from "../wire/handshake.ts"
import type { Connection } from "./daemon.ts"
import { type Link, makeLink } from "./Link.ts"
import type { Listing } from "./Listing.ts"

export interface Links {
  /** The one that was made last, which may be lost. */
  readonly latest: () => Link
  readonly working: Effect.Effect<Link, Unavailable | Refused>
  /** Waits until there is a later one than this. It gives none if the layer closes first. */
  readonly after: (link: Link) => Effect.Effect<Link | undefined>
}

export const makeLinks = Effect.fnUntraced(function* (
  connect: Effect.Effect<Connection, Unavailable | InvalidOptions, Scope.Scope>,
  listing: Listing,
): Effect.fn.Return<Links, Unavailable | InvalidOptions, Scope.Scope> {
  const [layer, context] = [yield* Effect.scope, yield* Effect.context<never>()]
  const [changed, oneAtATime] = [new Pulse(), Semaphore.makeUnsafe(1)]
  const isClosed = (): boolean => layer.state._tag === "Closed"
  yield* Effect.addFinalizer(() => Effect.sync(() => changed.fire()))

  // A link has the layer's services, and nothing of the caller that happened to need it.
  const open = Effect.gen(function* () {
    const scope = yield* Scope.fork(layer)
    const link = yield* Effect.flatMap(connect, (connection) => makeLink(connection, listing)).pipe(
      Scope.provide(scope),
      Effect.onError((cause) => Scope.close(scope, Exit.failCause(cause))),
    )
    yield* Effect.forkIn(Effect.andThen(link.lost, Effect.uninterruptible(Scope.close(scope, Exit.void))), layer)
    return link
  }).pipe(Effect.updateContext<never, never>(() => context))

  let latest = yield* open
  const replace = Effect.gen(function* () {
    if (latest.wire.why === undefined) return latest
    yield* latest.lost
    if (isClosed()) return yield* serviceClosed()
    latest = yield* Effect.catchTag(open, "InvalidOptions", ({ message }) => unavailable(message))
    changed.fire()
    return latest
  })

  return {
    latest: () => latest,
    working: Effect.suspend(() =>
      latest.wire.why === undefined ? Effect.succeed(latest) : oneAtATime.withPermit(replace),
    ),
    after: (link) =>
      Effect.map(
        changed.until(() => latest !== link || isClosed()),
        () => (latest === link ? undefined : latest),
      ),
  }
})
