// The callbacks of a job whose caller is in another process. Each becomes a call to the client, and does no harm once
// the client has gone.
import { type Cause, Effect, Fiber, Queue, type Scope, Stream } from "../../effect.ts"
import type { Rpc } from "effect/rpc"
import type { Callbacks } from "../../command/Callbacks.ts"
import type { Frame } from "../../model/Capture.ts"
import type { CallbackCalls, OwnerCalls } from "../wire/calls.ts"
import { isNoAnswer, type Peer } from "../wire/Peer.ts"

export const callbacksFor = (
  { rpc }: Peer<CallbackCalls>,
  { job, stdin, wantsOutput, decidesLeftovers }: Rpc.Payload<Rpc.ExtractTag<OwnerCalls, "start">>,
): Callbacks => ({
  // Input that is cut off is a failure, which stops the job, so that half of it never passes for the whole.
  stdin:
    stdin === "stream"
      ? Stream.mapError(Stream.flattenIterable(rpc.stdin({ job })), (error) =>
          isNoAnswer(error) ? `its caller ${error.reason.message}` : error,
        )
      : stdin,
  onChunks: wantsOutput ? (chunks) => Effect.orElseSucceed(rpc.onChunks({ job, chunks }), () => []) : undefined,
  leftovers: decidesLeftovers
    ? (all) => Effect.orElseSucceed(rpc.leftovers({ job, all }), () => all.map(() => "stop"))
    : undefined,
})

/** Sends a capture's frames in batches. `sent` waits for the last, and so does closing the scope, for up to a second. */
export const sendingFrames = Effect.fnUntraced(function* (
  { rpc }: Peer<CallbackCalls>,
  job: number,
): Effect.fn.Return<{ onFrame: (frame: Frame) => Effect.Effect<void>; sent: Effect.Effect<void> }, never, Scope.Scope> {
  const queue = yield* Queue.unbounded<Frame, Cause.Done>()
  const sending = yield* Stream.fromQueue(queue).pipe(
    Stream.runForEachArray((frames) => Effect.ignore(rpc.onFrames({ job, frames }))),
    Effect.forkScoped,
  )
  const sent = Effect.asVoid(Effect.andThen(Queue.end(queue), Fiber.await(sending)))
  yield* Effect.addFinalizer(() => Effect.timeoutOption(sent, "1 second"))
  return { onFrame: (frame) => Effect.asVoid(Queue.offer(queue, frame)), sent }
})
