// The callbacks of a job whose caller is far away. Each becomes a call to the client, and does no harm once that has gone.
import { type Cause, Deferred, Effect, Fiber, Queue, type Scope, Stream } from "effect"
import type { Rpc } from "effect/rpc"
import type { Frame } from "../../capture/index.ts"
import type * as Far from "../../far.ts"
import type { Callbacks, OwnerCalls } from "../wire/calls.ts"
import { isNoAnswer, type Peer } from "../wire/Peer.ts"

type Start = Rpc.Payload<Rpc.ExtractTag<OwnerCalls, "start">>

/** Input that is cut off is a failure, which stops the job, so that half of it never passes for the whole. */
const stdinFrom = (client: Peer<Callbacks>, job: number): Stream.Stream<Uint8Array, string> => {
  const cutOff = (why: string): string => `its caller ${why}`
  const stream = client.ask(
    (rpc) => Effect.succeed(rpc.stdin({ job }, { streamBufferSize: 1 })),
    (why) => Effect.fail(cutOff(why)),
  )
  return Stream.mapError(Stream.unwrap(stream), (error) => (isNoAnswer(error) ? cutOff(error.reason.message) : error))
}

/** The scope is the caller's. */
export const callbacksFor = Effect.fnUntraced(function* (
  client: Peer<Callbacks>,
  { job, plan, stdin, wantsOutput, decidesLeftovers }: Start,
): Effect.fn.Return<Far.Callbacks, never, Scope.Scope> {
  const gone = Deferred.makeUnsafe<void>()
  if (plan.streamed) yield* Effect.addFinalizer(() => Deferred.succeed(gone, undefined))
  return {
    stdin: stdin === "stream" ? stdinFrom(client, job) : stdin,
    readerGone: plan.streamed ? Deferred.await(gone) : undefined,
    onChunks: wantsOutput
      ? (chunks) =>
          client.ask(
            (rpc) => rpc.onChunks({ job, chunks }),
            () => Effect.succeed([]),
          )
      : undefined,
    leftovers: decidesLeftovers
      ? (all) =>
          client.ask(
            (rpc) => rpc.leftovers({ job, all }),
            () => Effect.succeed(all.map(() => "stop")),
          )
      : undefined,
  }
})

/** Sends a capture's frames in batches. `sent` waits for the last, and so does closing the scope, for up to a second. */
export const sendingFrames = Effect.fnUntraced(function* (
  client: Peer<Callbacks>,
  job: number,
): Effect.fn.Return<{ onFrame: (frame: Frame) => Effect.Effect<void>; sent: Effect.Effect<void> }, never, Scope.Scope> {
  const queue = yield* Queue.unbounded<Frame, Cause.Done>()
  const sending = yield* Stream.fromQueue(queue).pipe(
    Stream.runForEachArray((frames) =>
      client.ask(
        (rpc) => rpc.onFrames({ job, frames }),
        () => Effect.void,
      ),
    ),
    Effect.forkScoped,
  )
  const sent = Effect.asVoid(Effect.andThen(Queue.end(queue), Fiber.await(sending)))
  yield* Effect.addFinalizer(() => Effect.timeoutOption(sent, "1 second"))
  return { onFrame: (frame) => Effect.asVoid(Queue.offer(queue, frame)), sent }
})
