// `effect/rpc` over a wire, in both directions: each side can call the other, and all messages keep their order.
import { Cause, Deferred, Effect, Option, Queue, Scheduler, Schema, type Scope } from "effect"
import { type Rpc, RpcClient, RpcClientError, type RpcGroup, RpcSerialization, RpcServer } from "effect/rpc"
import type { FromClientEncoded, FromServerEncoded } from "effect/rpc/RpcMessage"
import type { Wire } from "./Wire.ts"

const Id = Schema.Union([Schema.String, Schema.Finite])

/** Only the envelope. What is inside is decoded by the schemas of the call. */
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

/** A call that got no answer. Its `reason.message` is the wire's `why`. */
export type NoAnswer = RpcClientError.RpcClientError

const noAnswer = (message: string): NoAnswer =>
  new RpcClientError.RpcClientError({ reason: new RpcClientError.RpcClientDefect({ message, cause: undefined }) })

export interface Peer<Calls extends Rpc.Any> {
  /** Use it through `ask`, which also covers the time after the scope has closed. */
  readonly rpc: RpcClient.RpcClient<Calls, NoAnswer>
  /** Makes a call, or else gives why there is no answer. */
  readonly ask: <A, E, B, E2>(
    call: (rpc: RpcClient.RpcClient<Calls, NoAnswer>) => Effect.Effect<A, E | NoAnswer>,
    orElse: (why: string) => Effect.Effect<B, E2>,
  ) => Effect.Effect<A | B, Exclude<E, NoAnswer> | E2>
  /** Answers the other side's calls until the scope closes. Those that came earlier have waited. */
  readonly serve: <Served extends Rpc.Any>(
    group: RpcGroup.RpcGroup<Served>,
    handlers: NoInfer<RpcGroup.HandlersFrom<Served>>,
  ) => Effect.Effect<void, never, Scope.Scope>
  /** Waits until the wire has closed and its last message has been dealt with, and gives why it closed. */
  readonly lost: Effect.Effect<string>
}

export const isNoAnswer = Schema.is(RpcClientError.RpcClientError)

/**
 * A call is sent in the step that makes it, which keeps calls in order. It also avoids a fault of Effect's client, which
 * dies if it is interrupted just before it sends.
 */
const inOneStep = Effect.provideService(Scheduler.PreventSchedulerYield, true)

export const makePeer = Effect.fnUntraced(function* <Calls extends Rpc.Any>(
  wire: Wire,
  calls: RpcGroup.RpcGroup<Calls>,
): Effect.fn.Return<Peer<Calls>, never, Scope.Scope> {
  const lost = Deferred.makeUnsafe<string>()
  let onCall: (message: FromClientEncoded) => Effect.Effect<void> = () => Effect.void
  let onAnswer: (message: FromServerEncoded) => Effect.Effect<void> = () => Effect.void

  const serverSide = yield* RpcServer.Protocol.make((write) => {
    onCall = (message) => write(0, message)
    return Effect.map(Queue.unbounded<number>(), (disconnects) => ({
      ...abilities,
      supportsSpanPropagation: false,
      supportsNotifications: false,
      disconnects,
      // An answer that is too large fails its call.
      send: (_, message) =>
        Effect.suspend(() => {
          const problem = wire.send(message)
          return problem === undefined || wire.why !== undefined ? Effect.void : Effect.die(`The link ${problem}.`)
        }),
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
          const problem = wire.send(message)
          return problem === undefined || message._tag !== "Request" ? Effect.void : Effect.fail(noAnswer(problem))
        }),
    }),
  )
  // Our schemas need no services, which the checker cannot see of a group that it does not know.
  const client = RpcClient.make(calls, { disableTracing: true }).pipe(
    Effect.provideService(RpcClient.Protocol, clientSide),
  )
  const rpc = yield* client as Effect.Effect<Peer<Calls>["rpc"], never, Scope.Scope>

  const dispatch = (message: unknown): Effect.Effect<unknown, string> => {
    if (isCall(message)) return onCall(message)
    if (!isAnswer(message)) return Effect.fail("sent a malformed message")
    // In Effect before 4.2.1, a chunk waits for room in its stream, which would hold up every other call.
    return message._tag === "Chunk"
      ? Effect.forkChild(onAnswer(message), { startImmediately: true })
      : onAnswer(message)
  }
  const giveUp = (cause: Cause.Cause<string>): Effect.Effect<void> => {
    wire.close(Option.getOrElse(Cause.findErrorOption(cause), () => "was left"))
    const why = wire.why ?? ""
    return Effect.andThen(onAnswer({ _tag: "ClientProtocolError", error: noAnswer(why) }), () =>
      Effect.asVoid(Deferred.succeed(lost, why)),
    )
  }
  yield* Queue.takeAll(wire.inbox).pipe(
    Effect.flatMap((messages) => Effect.forEach(messages, dispatch, { discard: true })),
    (batch) => Effect.forever(batch, { disableYield: true }),
    Effect.onError(giveUp),
    Effect.ignoreCause,
    Effect.forkScoped({ startImmediately: true }),
  )

  return {
    rpc,
    lost: Deferred.await(lost),
    ask: (call, orElse) =>
      Effect.suspend(() =>
        wire.why === undefined
          ? Effect.catchIf(inOneStep(call(rpc)), isNoAnswer, ({ reason }) => orElse(reason.message))
          : orElse(wire.why),
      ) as never,
    serve: Effect.fnUntraced(function* (group: RpcGroup.RpcGroup<Rpc.Any>, handlers: RpcGroup.HandlersFrom<Rpc.Any>) {
      const server = RpcServer.make(group, { disableTracing: true, disableFatalDefects: true }).pipe(
        Effect.provideService(RpcServer.Protocol, serverSide),
        Effect.provideContext(yield* group.toHandlers(handlers)),
      )
      yield* Effect.forkScoped(server as Effect.Effect<never>, { startImmediately: true })
      // The wire closes first. Otherwise the other side's callers would be interrupted along with their handlers.
      yield* Effect.addFinalizer(() => Effect.sync(() => wire.close("was left")))
    }) as Peer<Calls>["serve"],
  }
})
