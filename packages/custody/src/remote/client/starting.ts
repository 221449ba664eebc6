// Starts and captures in another process. What cannot cross is refused here, or stays here to be called back.
import { Cause, Deferred, Effect, Exit, type Scope, Stream } from "../../effect.ts"
import { type Callbacks, wantsOutput } from "../../command/Callbacks.ts"
import { readUmask } from "../../engine/umask.ts"
import type { Backend } from "../../job/Backend.ts"
import { deliverToCallbacks } from "../../job/io/callbacks.ts"
import { callerClosed, serviceClosed } from "../../job/ownership/detach.ts"
import type { Frame } from "../../model/Capture.ts"
import type { Refused, Unavailable } from "../../model/errors.ts"
import type { Plan } from "../../model/Plan.ts"
import type { OutputChunk } from "../../model/reading.ts"
import { usesHostDescriptors } from "../wire/calls.ts"
import { unavailable } from "../wire/handshake.ts"
import { CallerScope } from "./CallerScope.ts"
import type { ClientCallbacks, Link } from "./Link.ts"
import type { Links } from "./Links.ts"
import { RemoteJob } from "./RemoteJob.ts"

const pieceBytes = 2 ** 18
const piecesAhead = 16

/** Copies stdin into pieces. It reads ahead, so that each of the server's requests gets many of them. */
const inPieces = (stdin: Stream.Stream<Uint8Array, string>): NonNullable<ClientCallbacks["stdin"]> =>
  Stream.chunks(stdin).pipe(
    Stream.catchCause((cause) => Stream.fail(String(Cause.squash(cause)))),
    Stream.flatMap((chunks) => {
      const bytes = Buffer.concat(chunks)
      const starts = Array.from({ length: Math.ceil(bytes.length / pieceBytes) }, (_, index) => index * pieceBytes)
      return Stream.fromArray(starts.map((at) => bytes.subarray(at, at + pieceBytes)))
    }),
    Stream.buffer({ capacity: piecesAhead }),
    Stream.chunks,
  )

/** Gives `undefined` if the server will have nothing to call. */
const clientCallbacks = (
  { stdinIdle }: CallerScope,
  callbacks: Callbacks,
  lineBytes: number,
): ClientCallbacks | undefined => {
  const { leftovers } = callbacks
  const stdin = callbacks.stdin === "empty" ? undefined : callbacks.stdin
  if ((stdin ?? leftovers) === undefined && !wantsOutput(callbacks)) return undefined
  const problems: Array<string> = []
  const deliver = deliverToCallbacks(lineBytes, (problem) => problems.push(problem), callbacks)
  const onChunks = (chunks: ReadonlyArray<OutputChunk>): Effect.Effect<ReadonlyArray<string>> =>
    Effect.map(Effect.forEach(chunks, deliver, { discard: true }), () => problems.splice(0))
  const whileFeeding = Effect.acquireRelease(stdinIdle.close, () => stdinIdle.open)
  return {
    stdin: stdin && Stream.unwrap(Effect.as(whileFeeding, inPieces(stdin))),
    onChunks: wantsOutput(callbacks) ? onChunks : undefined,
    leftovers,
  }
}

const cannotCross =
  "A job in another process cannot have this one's descriptors, such as its stdout. Use onOutput or the job's streams."

/** Runs a call that makes a job for the current scope. If the call fails or is interrupted, that is cleaned up at once. */
const inCallerScope = Effect.fnUntraced(function* <A, E>(
  links: Links,
  plan: Plan,
  call: (link: Link, caller: CallerScope, plan: Plan) => Effect.Effect<A, E>,
): Effect.fn.Return<A, E | Refused | Unavailable, Scope.Scope> {
  if (usesHostDescriptors(plan)) return yield* unavailable(cannotCross)
  const link = yield* links.working
  const umask = link.welcome.surroundings?.umask ?? readUmask()
  const sent: Plan = { ...plan, spec: { ...plan.spec, client: { umask } } }
  return yield* Effect.uninterruptibleMask((restore) =>
    Effect.flatMap(CallerScope.make(link, plan), (caller) => {
      // The layer or the caller's scope may close while the call is on its way, and may then overtake the call.
      const isOpen = Effect.suspend(() =>
        link.isLeaving() ? serviceClosed() : caller.isClosing ? callerClosed() : Effect.void,
      )
      const made = Effect.andThen(isOpen, () => Effect.exit(call(link, caller, sent))).pipe(
        Effect.flatMap((exit) => Effect.andThen(isOpen, exit)),
      )
      const undo = (cause: Cause.Cause<unknown>): Effect.Effect<void> =>
        Effect.map(caller.close(Exit.failCause(cause)), () => {
          link.callbacks.delete(caller.number)
          link.tell(link.rpc.forget({ job: caller.number }))
        })
      return Effect.onError(restore(made), undo)
    }),
  )
})

const unknownFate = " The command may have begun. It is not run again."

export const starting = (links: Links, lineBytes: number): Pick<Backend, "start" | "capture"> => ({
  start: (plan, given) =>
    inCallerScope(
      links,
      plan,
      Effect.fnUntraced(function* (link, caller, plan) {
        const job = caller.number
        caller.onEnd = given.caller?.release
        const callbacks = clientCallbacks(caller, given, lineBytes)
        if (callbacks !== undefined) link.callbacks.set(job, callbacks)
        const info = yield* link.rpc
          .start({
            job,
            plan,
            stdin: given.stdin === undefined || given.stdin === "empty" ? given.stdin : "stream",
            wantsOutput: callbacks?.onChunks !== undefined,
            decidesLeftovers: callbacks?.leftovers !== undefined,
          })
          .pipe(Effect.catchTag("RpcClientError", () => link.refusal(unknownFate)))
        const remoteJob = new RemoteJob(link, job, info, caller)
        const { known } = remoteJob
        caller.result = () => known.result
        // A caller that gets no handle waits for the result itself, so without callbacks nothing else needs the end.
        if (callbacks === undefined && plan.givesJob !== true) return remoteJob
        const inUse =
          plan.givesJob === true ? Effect.ignore(link.rpc.unused({ job, part: "callbacks" })) : known.settled.await
        if (callbacks !== undefined) link.tell(Effect.map(inUse, () => link.callbacks.delete(job)))
        if (plan.givesJob === true) caller.dropAfter(known.settled.await)
        return remoteJob.watch()
      }),
    ),

  capture: Effect.fnUntraced(function* ({ plan, scenario }, onFrame) {
    const context = yield* Effect.context<never>()
    const failed = Deferred.makeUnsafe<never>()
    const onFrames = (frames: ReadonlyArray<Frame>): Effect.Effect<void> =>
      Effect.forEach(frames, onFrame, { discard: true }).pipe(
        Effect.provideContext(context),
        Effect.catchCause((cause) => Effect.asVoid(Deferred.failCause(failed, cause))),
      )
    return yield* inCallerScope(links, plan, (link, { number: job }, plan) => {
      link.callbacks.set(job, { onFrames })
      return link.rpc.capture({ job, plan, scenario }).pipe(
        Effect.catchTag("RpcClientError", () => link.refusal(unknownFate)),
        Effect.raceFirst(Deferred.await(failed)),
        Effect.tap(Effect.sync(() => link.callbacks.delete(job))),
      )
    })
  }),
})
