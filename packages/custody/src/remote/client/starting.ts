// Starts and captures at the far end. What cannot cross is refused here, or stays here to be called back.
import { resolve } from "node:path"
import { Cause, Deferred, Effect, Exit, Predicate, type Scope, Stream } from "effect"
import type { Frame } from "../../capture/index.ts"
import type { OutputChunk } from "../../model/reading.ts"
import { Refused, type Unavailable } from "../../model/errors.ts"
import type { Backend } from "../../job/Backend.ts"
import { callerClosed } from "../../job/ownership/detach.ts"
import { type Callbacks, type Plan, ReadingJob } from "../../command/Plan.ts"
import { callingBack } from "../../job/io/callbacks.ts"
import type * as Data from "../wire/data.ts"
import { unavailable } from "../wire/handshake.ts"
import { FarJob } from "./FarJob.ts"
import { Lease } from "./Lease.ts"
import type { Kept, Link } from "./Link.ts"
import type { Links } from "./Links.ts"

export const linkLost = (message: string): Effect.Effect<never, Refused> =>
  Effect.fail(new Refused({ reason: "LinkLost", message }))

/** At the far end, these would name the descriptors of the process that serves. */
const ownDescriptor = /^\/(?:dev\/(?:std(?:in|out|err)$|fd\/)|proc\/(?:thread-)?self\/)/

const crossing = (plan: Plan): Effect.Effect<Data.Plan, Unavailable> => {
  const { io, cwd } = plan.spec
  const isOurs = (fd: (typeof fds)[number]): boolean =>
    Predicate.isTagged(fd, "File") && ownDescriptor.test(resolve(cwd, fd.path))
  const fds = io._tag === "Pipes" ? io.fds : []
  if (io._tag === "Pipes" && (io.session === "host" || fds.some(isOurs))) {
    const cure = "Use onOutput or the job's streams"
    return Effect.fail(
      unavailable(`A job in another process cannot have this one's descriptors, such as its stdout. ${cure}.`),
    )
  }
  const [timeout, idleTimeout] = [plan.timeout, plan.idleTimeout].map((millis) =>
    millis === Infinity ? undefined : millis,
  )
  // The cast is safe: any other plan that the services make fits the wire's schema.
  return Effect.succeed({ ...plan, timeout, idleTimeout } as Data.Plan)
}

const pieceBytes = 2 ** 20

/** Joins the chunks of stdin that are ready, and cuts them into pieces that each fit in one message. */
const inPieces = (stdin: Stream.Stream<Uint8Array, string>): Stream.Stream<Uint8Array, string> =>
  Stream.chunks(stdin).pipe(
    Stream.catchCause((cause) => Stream.fail(String(Cause.squash(cause)))),
    Stream.flatMap((chunks) => {
      const bytes = Buffer.concat(chunks)
      const starts = Array.from({ length: Math.ceil(bytes.length / pieceBytes) }, (_, index) => index * pieceBytes)
      return Stream.rechunk(Stream.fromArray(starts.map((at) => bytes.subarray(at, at + pieceBytes))), 1)
    }),
  )

const keptOf = (callbacks: Callbacks, lineBytes: number): Kept | undefined => {
  const { onOutput, onLine, leftovers } = callbacks
  const stdin = callbacks.stdin === "empty" ? undefined : callbacks.stdin
  if (!stdin && (onOutput ?? onLine ?? leftovers) === undefined) return undefined
  const problems: Array<string> = []
  const deliver = callingBack(lineBytes, (problem) => problems.push(problem), callbacks)
  const onChunks = (chunks: ReadonlyArray<OutputChunk>): Effect.Effect<ReadonlyArray<string>> =>
    Effect.map(Effect.forEach(chunks, deliver, { discard: true }), () => problems.splice(0))
  return {
    stdin: stdin && inPieces(Stream.provideService(stdin, ReadingJob, callbacks.tellReader)),
    onChunks: (onOutput ?? onLine) && onChunks,
    leftovers,
  }
}

/** Runs a call that makes a job under a new lease. If the call fails or is interrupted, that is cleaned up at once. */
const leasing = <A, E>(
  links: Links,
  plan: Plan,
  use: (link: Link, lease: Lease, plan: Data.Plan) => Effect.Effect<A, E>,
): Effect.Effect<A, E | Refused | Unavailable, Scope.Scope> =>
  Effect.flatMap(Effect.all([crossing(plan), links.working]), ([crossed, link]) =>
    Effect.uninterruptibleMask((restore) =>
      Effect.flatMap(Lease.make(link, plan), (lease) => {
        // The caller's scope may close while the call is on its way, and its `close` may then overtake the call.
        const open = Effect.suspend(() => (lease.ownerExit === undefined ? Effect.void : Effect.fail(callerClosed())))
        const made = Effect.andThen(open, () => Effect.tap(use(link, lease, crossed), open))
        const undo = (cause: Cause.Cause<unknown>): Effect.Effect<void> =>
          Effect.map(lease.close(Exit.failCause(cause)), () => {
            link.kept.delete(lease.number)
            link.tell((rpc) => rpc.forget({ job: lease.number }))
          })
        return Effect.onError(restore(made), undo)
      }),
    ),
  )

const unknownFate = (message: string): Effect.Effect<never, Refused> =>
  linkLost(`${message} The command may have begun. It is not run again.`)

export const starting = (links: Links, lineBytes: number): Pick<Backend, "start" | "capture"> => ({
  start: (given, callbacks) =>
    leasing(links, given, (link, lease, plan) => {
      const [job, kept] = [lease.number, keptOf(callbacks, lineBytes)]
      if (kept !== undefined) link.kept.set(job, kept)
      const stdin = callbacks.stdin === undefined ? undefined : callbacks.stdin === "empty" ? "empty" : "stream"
      const wants = { wantsOutput: kept?.onChunks !== undefined, decidesLeftovers: kept?.leftovers !== undefined }
      return Effect.map(
        link.ask((rpc) => rpc.start({ job, plan, stdin, ...wants }), unknownFate),
        (found) => {
          const farJob = new FarJob(link, job, found, lease)
          if (kept === undefined && plan.givesJob !== true) return farJob
          link.tell((rpc) =>
            Effect.flatMap(rpc.ended({ job }), ({ info, hasAdopted }) => {
              link.kept.delete(job)
              farJob.noteInfo(info)
              lease.noteEnd(hasAdopted)
              return plan.givesJob === true ? lease.dropIfIdle : Effect.void
            }),
          )
          return farJob
        },
      )
    }),

  capture: Effect.fnUntraced(function* ({ plan: given, scenario }, onFrame) {
    const [context, failed] = [yield* Effect.context<never>(), Deferred.makeUnsafe<never>()]
    const onFrames = (frames: ReadonlyArray<Frame>): Effect.Effect<void> =>
      Effect.forEach(frames, onFrame, { discard: true }).pipe(
        Effect.provideContext(context),
        Effect.catchCause((cause) => Effect.asVoid(Deferred.failCause(failed, cause))),
      )
    return yield* leasing(links, given, (link, { number: job }, plan) => {
      link.kept.set(job, { onFrames })
      const captured = link.ask((rpc) => rpc.capture({ job, plan, scenario }), unknownFate)
      return Effect.tap(
        Effect.raceFirst(captured, Deferred.await(failed)),
        Effect.sync(() => link.kept.delete(job)),
      )
    })
  }),
})
