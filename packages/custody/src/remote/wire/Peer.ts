// `effect/rpc` over a wire, in both directions: each side can call the other, and all messages keep their order.
import { Cause, Deferred, Effect, Option, Queue, Record, Scheduler, Schema, type Scope, Stream } from "../../effect.ts"
import { type Rpc, RpcClient, RpcClientError, type RpcGroup, RpcSchema, RpcSerialization, RpcServer } from "effect/rpc"
import type { FromClientEncoded, FromServerEncoded } from "effect/rpc/RpcMessage"
import { wasLeft, type Wire } from "./Wire.ts"

const Id = Schema.Union([Schema.String, Schema.Finite])

/** These check only the envelope. The schemas of the call decode what is inside. */
const isCall = Schema.is(
  Schema.Union([
    Schema.Struct({ _tag: Schema.tag("Request"), id: Id, tag: Schema.String, headers: Schema.Array(Schema.Unknown) }),
    Schema.Struct({ _tag: Schema.Literals(["Ack", "Interrupt"]), requestId: Id }),
  ]),
) as (message: unknown) => message is FromClientEncoded

const isAnswer = Schema.is(Schema.Struct({ _tag: Schema.Literals(["Chunk", "Exit"]), requestId: Id })) as (
  message: unknown,
) => message is FromServerEncoded

const abilities = { supportsAck: true, supportsTransferables: false, codecFor: RpcSerialization.json.codecFor }

/** A call that got no answer, because the wire has closed. Its `reason.message` is the wire's `why`. */
export type NoAnswer = RpcClientError.RpcClientError

export const isNoAnswer = Schema.is(RpcClientError.RpcClientError)

const noAnswer = (message: string): NoAnswer =>
  new RpcClientError.RpcClientError({ reason: new RpcClientError.RpcClientDefect({ message, cause: undefined }) })

export interface Peer<Calls extends Rpc.Any> {
  readonly wire: Wire
  /** A call fails with `NoAnswer` only after every message that came before the wire closed has been dealt with. */
  readonly rpc: RpcClient.RpcClient<Calls, NoAnswer>
  /** Answers the other side's calls until the scope closes. Those that came earlier have waited. */
  readonly serve: <Served extends Rpc.Any>(
    group: RpcGroup.RpcGroup<Served>,
    handlers: NoInfer<RpcGroup.HandlersFrom<Served>>,
  ) => Effect.Effect<void, never, Scope.Scope>
  /** Waits until the wire has closed and its last message has been dealt with, and gives why it closed. */
  readonly lost: Effect.Effect<string>
}

interface Listeners {
  /** Gets each message that is neither a call nor an answer. Its failure closes the wire. */
  readonly onOther?: (message: unknown) => Effect.Effect<unknown, string>
  /** Is called after the last message, and before any caller hears that the wire has closed. */
  readonly onLost?: () => void
}

/**
 * A call is sent in the step that makes it, which keeps calls in order. It also avoids a fault of Effect's client, which
 * dies if it is interrupted just before it sends.
 */
const inOneStep = Effect.provideService(Scheduler.PreventSchedulerYield, true)

type Method = (payload: unknown, options?: { readonly streamBufferSize: number }) => never

export const makePeer = Effect.fnUntraced(function* <Calls extends Rpc.Any>(
  wire: Wire,
  calls: RpcGroup.RpcGroup<Calls>,
  { onOther = () => Effect.fail("sent a malformed message"), onLost }: Listeners = {},
): Effect.fn.Return<Peer<Calls>, never, Scope.Scope> {
  const lost = Deferred.makeUnsafe<string>()
  let onCall: (message: FromClientEncoded) => Effect.Effect<void> = () => Effect.void
  let onAnswer: (message: FromServerEncoded) => Effect.Effect<void> = () => Effect.void
  const afterLoss = Effect.flatMap(Deferred.await(lost), (why) => Effect.fail(noAnswer(why)))

  const serverSide = yield* RpcServer.Protocol.make((write) => {
    onCall = (message) => write(0, message)
    return Effect.map(Queue.unbounded<number>(), (disconnects) => ({
      ...abilities,
      supportsSpanPropagation: false,
      supportsNotifications: false,
      disconnects,
      send: (_, message) => Effect.sync(() => wire.send(message)),
      end: () => Effect.void,
      clientIds: Effect.succeed(new Set([0])),
      initialMessage: Effect.succeed(Option.none()),
    }))
  })
  const clientSide = yield* RpcClient.Protocol.make((write) =>
    Effect.succeed({
      ...abilities,
      send: (clientId, message) =>
        Effect.suspend(() => {
          onAnswer = (answer) => write(clientId, answer)
          wire.send(message)
          return wire.why !== undefined && message._tag === "Request" ? afterLoss : Effect.void
        }),
    }),
  )
  // Our schemas need no services, which the checker cannot see of a group that it does not know.
  const client = RpcClient.make(calls, { disableTracing: true }).pipe(
    Effect.provideService(RpcClient.Protocol, clientSide),
  )
  const methods = yield* client as Effect.Effect<Record<string, Method>, never, Scope.Scope>
  // Once its scope has closed, Effect's client would interrupt its callers, so it is not asked after the wire has closed.
  const rpc = Record.map(methods, (method, tag) => {
    const { successSchema } = calls.requests.get(tag) as unknown as Rpc.AnyWithProps
    // A batch is asked for while the last is still being read, and no more than that.
    return RpcSchema.isStreamSchema(successSchema)
      ? (payload: unknown) =>
          Stream.suspend(() => (wire.why ? Stream.fromEffect(afterLoss) : method(payload, { streamBufferSize: 1 })))
      : (payload: unknown) =>
          Effect.suspend(() => (wire.why ? afterLoss : inOneStep<unknown, NoAnswer, never>(method(payload))))
  })

  const dispatch = (message: unknown): Effect.Effect<unknown, string> => {
    if (isCall(message)) return onCall(message)
    if (!isAnswer(message)) return onOther(message)
    // In Effect before 4.2.1, a chunk waits for room in its stream, which would hold up every other call.
    return message._tag === "Chunk"
      ? Effect.forkChild(onAnswer(message), { startImmediately: true })
      : onAnswer(message)
  }
  const giveUp = (cause: Cause.Cause<string>): Effect.Effect<unknown> => {
    wire.close(Option.getOrElse(Cause.findErrorOption(cause), () => wasLeft))
    onLost?.()
    const why = wire.why ?? ""
    return Effect.andThen(onAnswer({ _tag: "ClientProtocolError", error: noAnswer(why) }), Deferred.succeed(lost, why))
  }
  yield* Queue.takeAll(wire.inbox).pipe(
    Effect.flatMap((messages) => Effect.forEach(messages, dispatch, { discard: true })),
    (batch) => Effect.forever(batch, { disableYield: true }),
    Effect.onError((cause) => Effect.asVoid(giveUp(cause))),
    Effect.ignoreCause,
    Effect.forkScoped({ startImmediately: true }),
  )

  return {
    wire,
    rpc: rpc as Peer<Calls>["rpc"],
    lost: Deferred.await(lost),
    serve: Effect.fnUntraced(function* (group: RpcGroup.RpcGroup<Rpc.Any>, handlers: RpcGroup.HandlersFrom<Rpc.Any>) {
      const server = RpcServer.make(group, { disableTracing: true, disableFatalDefects: true }).pipe(
        Effect.provideService(RpcServer.Protocol, serverSide),
        Effect.provideContext(yield* group.toHandlers(handlers)),
      )
      yield* Effect.forkScoped(server as Effect.Effect<never>, { startImmediately: true })
      // The wire closes first. Otherwise the other side's callers would be interrupted along with their handlers.
      yield* Effect.addFinalizer(() => Effect.sync(() => wire.close(wasLeft)))
    }) as Peer<Calls>["serve"],
  }
})
