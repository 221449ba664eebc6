// Keeps a layer connected. After a link is lost, the next request reconnects, unless it is about a job of the lost
// link.
import { Effect, Exit, Fiber, Scope } from "../../effect.ts"
import type { InvalidOptions, Refused, Unavailable } from "../../model/errors.ts"
import { Condition } from "../../model/Condition.ts"
import { serviceClosed } from "../../job/ownership/detach.ts"
import { unavailable } from "../wire/handshake.ts"
import { type Connection, type Link, makeLink } from "./Link.ts"
import type { Listing } from "./Listing.ts"

export interface Links {
  /** The one that was made last, which may be lost. */
  readonly latest: () => Link
  readonly working: Effect.Effect<Link, Unavailable | Refused>
  /** Waits for the link that replaces this one. It gives `undefined` if the layer closes first. */
  readonly after: (link: Link) => Effect.Effect<Link | undefined>
}

export const makeLinks = Effect.fnUntraced(function* (
  connect: Effect.Effect<Connection, Unavailable | InvalidOptions, Scope.Scope>,
  listing: Listing,
): Effect.fn.Return<Links, Unavailable | InvalidOptions, Scope.Scope> {
  const layer = yield* Effect.scope
  const context = yield* Effect.context<never>()
  const changed = new Condition()
  const isClosed = (): boolean => layer.state._tag === "Closed"
  yield* Effect.addFinalizer(() => Effect.sync(() => changed.fire()))

  const open = Effect.gen(function* () {
    const scope = yield* Scope.fork(layer)
    const link = yield* Effect.flatMap(connect, (connection) => makeLink(connection, listing)).pipe(
      Scope.provide(scope),
      Effect.onError((cause) => Scope.close(scope, Exit.failCause(cause))),
    )
    yield* Effect.forkIn(Effect.andThen(link.lost, Effect.uninterruptible(Scope.close(scope, Exit.void))), layer)
    return link
  })

  let latest = yield* open
  const replace = Effect.gen(function* () {
    yield* latest.lost
    latest = yield* Effect.catchTag(open, "InvalidOptions", ({ message }) => unavailable(message))
    changed.fire()
    return latest
  })
  /**
   * The running attempt to reconnect. All callers share it, and it runs in the layer's scope, so no caller's
   * interruption ends it.
   */
  let attempt: Fiber.Fiber<Link, Unavailable> | undefined
  const working = Effect.suspend((): Links["working"] => {
    if (latest.wire.why === undefined) return Effect.succeed(latest)
    if (isClosed()) return Effect.fail(serviceClosed())
    if (attempt === undefined || attempt.pollUnsafe())
      attempt = Fiber.runIn(Effect.runForkWith(context)(replace), layer)
    return Effect.flatMap(Fiber.await(attempt), (exit): Links["working"] =>
      Exit.hasInterrupts(exit) ? serviceClosed() : exit,
    )
  })

  return {
    latest: () => latest,
    working,
    after: (link) =>
      Effect.map(
        changed.until(() => latest !== link || isClosed()),
        () => (latest === link ? undefined : latest),
      ),
  }
})
