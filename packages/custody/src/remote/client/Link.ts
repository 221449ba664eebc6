// One connection of a client, from its handshake until it is lost or left.
import { Effect, type Scope, Stream } from "../../effect.ts"
import type { Callbacks } from "../../command/Callbacks.ts"
import { serviceClosed } from "../../job/ownership/detach.ts"
import type { Frame } from "../../model/Capture.ts"
import { Refused } from "../../model/errors.ts"
import { CallbackCalls, type ExitKind, Notification, OwnerCalls } from "../wire/calls.ts"
import { decodeMessage, type Welcome } from "../wire/handshake.ts"
import { makePeer, type Peer } from "../wire/Peer.ts"
import { wasLeft, type Wire } from "../wire/Wire.ts"
import type { KnownJob } from "./KnownJob.ts"
import type { Listing } from "./Listing.ts"

export interface Connection {
  /** How messages speak of the other side. */
  readonly name: string
  readonly wire: Wire
  readonly welcome: Welcome
}

/** The callbacks of one job, binding or capture. They stay in the client, and the server calls them. */
export interface ClientCallbacks extends Pick<Callbacks, "onChunks" | "leftovers"> {
  readonly stdin?: Stream.Stream<ReadonlyArray<Uint8Array>, string> | undefined
  readonly onFrames?: (frames: ReadonlyArray<Frame>) => Effect.Effect<void>
  readonly release?: (exit: ExitKind) => Effect.Effect<void>
}

export interface Link extends Connection, Pick<Peer<OwnerCalls>, "rpc" | "lost"> {
  readonly callbacks: Map<number, ClientCallbacks>
  /** The running jobs that have a handle, by their ids. */
  readonly running: Map<string, KnownJob>
  /** Whether the layer has begun to close the link. */
  readonly isLeaving: () => boolean
  /** Says in a sentence why calls get no answer. */
  readonly whyLost: () => string
  /** The error of a call that got no answer. */
  readonly refusal: (more?: string) => Refused
  /** Sends a call synchronously, and does not wait for its answer. It ends with the link. */
  readonly tell: (call: Effect.Effect<unknown, object>) => void
}

let count = 0

/** Gives the number by which both sides will refer to a new job, binding or capture. */
export const newNumber = (): number => ++count

const decodeNotification = decodeMessage(Notification)

/** Closing the scope tells the server that the client is leaving, and waits until its jobs have ended. */
export const makeLink = Effect.fnUntraced(function* (
  connection: Connection,
  listing: Listing,
): Effect.fn.Return<Link, never, Scope.Scope> {
  const { name, wire, welcome } = connection
  const callbacks = new Map<number, ClientCallbacks>()
  const running = new Map<string, KnownJob>()
  let isLeaving = false
  const whyLost = (): string => (wire.why === wasLeft ? "The service has closed." : `${name} ${wire.why}.`)
  listing.replace(welcome.listed)

  const onNotification = (notification: Notification): Effect.Effect<void> => {
    if (notification._tag === "Log") return Effect.logWithLevel(notification.level)(notification.message)
    const infos = notification._tag === "Listed" ? notification.listed : [notification.info]
    for (const info of infos) running.get(info.id)?.noteInfo(info)
    return Effect.succeed(notification._tag === "Listed" ? listing.replace(infos) : listing.apply(notification))
  }
  const { rpc, serve, lost } = yield* makePeer(wire, OwnerCalls, {
    onOther: (message) => Effect.flatMap(decodeNotification(message), onNotification),
    onLost: () => listing.lose(whyLost()),
  })
  yield* serve(CallbackCalls, {
    stdin: ({ job }) => callbacks.get(job)?.stdin ?? Stream.fail("its caller has gone"),
    onChunks: ({ job, chunks }) => callbacks.get(job)?.onChunks?.(chunks) ?? Effect.succeed([]),
    leftovers: ({ job, all }) => callbacks.get(job)?.leftovers?.(all) ?? Effect.succeed(all.map(() => "stop")),
    onFrames: ({ job, frames }) => callbacks.get(job)?.onFrames?.(frames) ?? Effect.void,
    release: ({ binding, exit }) => Effect.uninterruptible(callbacks.get(binding)?.release?.(exit) ?? Effect.void),
    ping: () => Effect.void,
  })

  yield* Effect.addFinalizer(() =>
    Effect.gen(function* () {
      isLeaving = wire.why === undefined
      // The second round trip lets in the answers to calls that were made while the first was on its way.
      yield* Effect.ignore(Effect.andThen(rpc.leave(), rpc.leave()))
      wire.close(wasLeft)
      yield* lost
      // Nothing more will be heard of the link's jobs, so what is bound to them is released.
      const releases = [...callbacks.values()].flatMap(({ release }) => release?.("interruption") ?? [])
      yield* Effect.all(releases, { concurrency: "unbounded" })
      callbacks.clear()
    }),
  )

  const fork = Effect.runForkWith(yield* Effect.context<never>())
  return {
    ...connection,
    rpc,
    lost,
    callbacks,
    running,
    whyLost,
    isLeaving: () => isLeaving,
    refusal: (more = "") => (isLeaving ? serviceClosed() : linkLost(whyLost() + more)),
    tell: (call) => void fork(Effect.ignore(call)),
  }
})

export const linkLost = (message: string): Refused => new Refused({ reason: "LinkLost", message })
