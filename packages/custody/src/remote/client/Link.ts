// One connection of a client, from its handshake until it is lost or left.
import { Deferred, Effect, Exit, type Scope, Stream } from "effect"
import type { RpcClient, RpcGroup } from "effect/rpc"
import type { Frame } from "../../capture/index.ts"
import type { LeftoverProcess } from "../../model/options.ts"
import type { OutputChunk } from "../../model/reading.ts"
import { Callbacks, OwnerCalls } from "../wire/calls.ts"
import type { Closing } from "../wire/data.ts"
import { isNoAnswer, makePeer, type NoAnswer, type Peer } from "../wire/Peer.ts"
import type { Connection } from "./daemon.ts"
import type { Listing } from "./Listing.ts"

/**
 * The callbacks of one job, binding or capture. They cannot cross the wire, so they stay here and the server calls
 * back.
 */
export interface Kept {
  readonly stdin?: Stream.Stream<Uint8Array, string> | undefined
  readonly onChunks?: ((chunks: ReadonlyArray<OutputChunk>) => Effect.Effect<ReadonlyArray<string>>) | undefined
  readonly leftovers?: ((all: ReadonlyArray<LeftoverProcess>) => Effect.Effect<ReadonlyArray<string>>) | undefined
  readonly onFrames?: (frames: ReadonlyArray<Frame>) => Effect.Effect<void>
  readonly release?: (closing: Closing) => Effect.Effect<void>
}

export type Rpc = RpcClient.RpcClient<OwnerCalls, NoAnswer>

export interface Link extends Connection {
  readonly kept: Map<number, Kept>
  /** Makes a call. `orElse` gets a sentence that says why there was no answer. */
  readonly ask: Peer<OwnerCalls>["ask"]
  readonly stream: <A, E, E2>(
    call: (rpc: Rpc) => Stream.Stream<A, E | NoAnswer>,
    orElse: (message: string) => Effect.Effect<never, E2>,
  ) => Stream.Stream<A, Exclude<E, NoAnswer> | E2>
  /** Makes a call there and then, and does not wait for it. It ends with the link. */
  readonly tell: (call: (rpc: Rpc) => Effect.Effect<unknown, NoAnswer>) => void
  /** Waits until the link has gone, and its running jobs are listed as lost. */
  readonly lost: Effect.Effect<void>
}

let count = 0

/** Gives the number by which both sides will refer to a new job, binding or capture. */
export const newNumber = (): number => ++count

/** Closing the scope tells the server that the client is leaving, and waits until its jobs have ended. */
export const makeLink = Effect.fnUntraced(function* (
  connection: Connection,
  listing: Listing,
): Effect.fn.Return<Link, never, Scope.Scope> {
  const { name, wire, welcome } = connection
  const kept = new Map<number, Kept>()
  const lost = Deferred.makeUnsafe<void>()
  let isNoted = false
  const sentence = (why: string): string => (why === "was left" ? "The service has closed." : `${name} ${why}.`)
  listing.replace(welcome.listed)

  /** Lists this link's jobs as lost. It does so only once, since the list may later be another link's. */
  const noteLoss = (): void => {
    if (wire.why === undefined || isNoted) return
    isNoted = true
    listing.lose(sentence(wire.why))
    Deferred.doneUnsafe(lost, Exit.void)
  }

  const server = yield* makePeer(wire, OwnerCalls)
  const handlers: RpcGroup.HandlersFrom<Callbacks> = {
    stdin: ({ job }) => kept.get(job)?.stdin ?? Stream.fail("its caller has gone"),
    onChunks: ({ job, chunks }) => kept.get(job)?.onChunks?.(chunks) ?? Effect.succeed([]),
    leftovers: ({ job, all }) => kept.get(job)?.leftovers?.(all) ?? Effect.succeed(all.map(() => "stop")),
    onFrames: ({ job, frames }) => kept.get(job)?.onFrames?.(frames) ?? Effect.void,
    release: ({ binding, closing }) => Effect.uninterruptible(kept.get(binding)?.release?.(closing) ?? Effect.void),
    ping: () => Effect.void,
    changed: ({ event }) => Effect.succeed(listing.apply(event)),
    log: ({ level, message }) => Effect.logWithLevel(level)(message),
  }
  yield* server.serve(Callbacks, handlers)

  // Nothing more will be heard of these jobs, so what is bound to them is released.
  const afterLoss = yield* Effect.cached(
    Effect.suspend(() => {
      wire.close("was left")
      noteLoss()
      const releases = [...kept.values()].flatMap(({ release }) => release?.("interruption") ?? [])
      return Effect.map(Effect.all(releases, { concurrency: "unbounded" }), () => kept.clear())
    }).pipe(Effect.uninterruptible),
  )
  yield* Effect.forkScoped(Effect.andThen(server.lost, afterLoss))
  yield* Effect.addFinalizer(() =>
    Effect.andThen(
      server.ask(
        (rpc) => rpc.leave(),
        () => Effect.void,
      ),
      afterLoss,
    ),
  )

  const fork = Effect.runForkWith(yield* Effect.context<never>())
  // A caller that hears of the loss must not find its job still running in the list.
  const ask: Link["ask"] = (call, orElse) =>
    server.ask(call, (why) => Effect.andThen(Effect.sync(noteLoss), () => orElse(sentence(why))))
  return {
    ...connection,
    kept,
    ask,
    stream: (call, orElse) =>
      Stream.catchIf(Stream.unwrap(ask((rpc) => Effect.succeed(call(rpc)), orElse)), isNoAnswer, ({ reason }) =>
        Stream.fromEffect(orElse(sentence(reason.message))),
      ) as never,
    tell: (call) => void fork(ask(call, () => Effect.void)),
    lost: Deferred.await(lost),
  }
})
