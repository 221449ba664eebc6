// Serves one client that starts jobs. Each call goes to the session's backend, with the job that its number stands for.
import { Context, Effect, Schema, Scope, Stream } from "effect"
import type { RpcGroup } from "effect/rpc"
import type { JobEvent } from "../../model/listing.ts"
import { OutputLost, Refused } from "../../model/errors.ts"
import { CallerIsThere } from "../../job/registry/Notices.ts"
import type { JobRef } from "../../job/Backend.ts"
import { readScenario } from "../../model/Scenario.ts"
import { Callbacks, OwnerCalls } from "../wire/calls.ts"
import { type AnyExit, closingOf, exitOf } from "../wire/closing.ts"
import { joinLines } from "../wire/data.ts"
import { type OwnerHello, type Welcome, welcome } from "../wire/handshake.ts"
import { makePeer, type NoAnswer, type Peer } from "../wire/Peer.ts"
import type { Wire } from "../wire/Wire.ts"
import { callbacksFor, sendingFrames } from "./callingBack.ts"
import { ClientHandles } from "./ClientHandles.ts"
import type { Log, Membership } from "./Session.ts"

const handlers = (
  { session: { backend }, leave }: Membership,
  { approved = [], isApprovalFixed }: OwnerHello,
  client: Peer<Callbacks>,
  held: ClientHandles,
): RpcGroup.HandlersFrom<OwnerCalls> => {
  const hold = (job: number, ref: JobRef) => {
    held.jobs.set(job, ref)
    return Effect.map(backend.info(ref), (info) => ({ pid: ref.pid, info }))
  }
  const notOurs = ({ message }: Refused): Refused =>
    new Refused({ reason: "NotApproved", message: message.replace(/Add it.*/, "Pass it to custody serve --approve.") })
  const approve = (executable: string, given: ReadonlyArray<string> | undefined) => {
    if (isApprovalFixed !== true) return backend.approve(executable, given ?? approved)
    const narrowed = given === undefined ? Effect.succeed(executable) : backend.approve(executable, given)
    return Effect.flatMap(narrowed, (path) => Effect.mapError(backend.approve(path, approved), notOurs))
  }

  return {
    start: (start) => {
      const started = Effect.flatMap(callbacksFor(client, start), (callbacks) => backend.start(start.plan, callbacks))
      return Effect.flatMap(Scope.provide(started, held.open(start.job)), (ref) => hold(start.job, ref))
    },
    close: ({ job, closing, forget }) =>
      Effect.map(held.close(job, exitOf(closing)), () => void (forget && held.jobs.delete(job))),
    forget: ({ job }) => Effect.sync(() => void held.jobs.delete(job)),
    leave: () => Effect.andThen(leave, held.closeAll),
    approve: ({ executable, approved }) => approve(executable, approved),
    capture: ({ job, plan, scenario: given }) =>
      Effect.gen(function* () {
        const scenario = yield* Effect.orDie(readScenario(given))
        if (isApprovalFixed === true) yield* approve(scenario.executable, undefined)
        const { onFrame, sent } = yield* sendingFrames(client, job)
        return yield* Effect.tap(backend.capture({ plan, scenario }, onFrame), sent)
      }).pipe(Scope.provide(held.open(job))),

    jobs: ({ filter }) => backend.jobs(filter),
    list: ({ filter }) => backend.list(filter),
    get: ({ job, idOrName, filter }) => Effect.flatMap(backend.get(idOrName, filter), (ref) => hold(job, ref)),
    stopAll: ({ target, filter, request }) => backend.stopAll(target, filter, request),
    remove: ({ idOrName, filter }) => backend.remove(idOrName, filter),
    notices: ({ filter }) => backend.notices(filter),
    endings: ({ filter }) => backend.endings(filter),
    acknowledge: ({ id, filter }) => backend.acknowledge(id, filter),

    info: ({ job }) => backend.info(held.job(job)),
    usage: ({ job }) => backend.usage(held.job(job)),
    processes: ({ job }) => backend.processes(held.job(job)),
    ended: ({ job }) =>
      Effect.map(Effect.eventually(backend.outcome(held.job(job))), (info) => ({
        info,
        hasAdopted: info.leftovers.some(({ action }) => action === "adopt"),
      })),
    wait: ({ job }) => backend.wait(held.job(job)),
    outcome: ({ job }) => backend.outcome(held.job(job)),
    stop: ({ job, request }) => backend.stop(held.job(job), request),
    requestStop: ({ job, request }) => backend.requestStop(held.job(job), request),
    detach: ({ job, when }) => backend.detach(held.job(job), when),
    bind: ({ job, binding }) => {
      const release = (exit: AnyExit): Effect.Effect<void> =>
        client.ask(
          (rpc) => rpc.release({ binding, closing: closingOf(exit) }),
          () => Effect.void,
        )
      const bound = Scope.provide(backend.bind(held.job(job), release), held.open(binding))
      return Effect.map(bound, (exit) => (exit === undefined ? null : closingOf(exit)))
    },
    warn: ({ job, message }) => backend.warn(held.job(job), message),
    setTimeout: ({ job, millis }) => backend.setTimeout(held.job(job), millis),
    signal: ({ job, signal, options }) => backend.signal(held.job(job), signal, options),
    write: ({ job, data, secret }) => backend.write(held.job(job), data, secret),
    answer: ({ job, secret }) => backend.answer(held.job(job), secret),
    paste: ({ job, text }) => backend.paste(held.job(job), text),
    press: ({ job, keys }) => backend.press(held.job(job), keys),
    endInput: ({ job }) => backend.endInput(held.job(job)),
    resize: ({ job, size }) => backend.resize(held.job(job), size),
    click: ({ job, click }) => backend.click(held.job(job), click),
    scroll: ({ job, scroll }) => backend.scroll(held.job(job), scroll),
    screen: ({ job }) => backend.screen(held.job(job)),
    read: ({ job, options }) => backend.read(held.job(job), options),
    tail: ({ job, lines }) => backend.tail(held.job(job), lines),
    search: ({ job, pattern, options }) => backend.search(held.job(job), pattern, options),
    discardLog: ({ job }) => backend.discardLog(held.job(job)),
    waitFor: ({ job, request }) => backend.waitFor(held.job(job), request),

    attach: ({ job }) => Stream.chunks(backend.attach(held.job(job))),
    // A defect would lose its type on the wire, so this one crosses as an error.
    output: ({ job, mustBeWhole }) =>
      Stream.catchDefect(Stream.chunks(backend.output(held.job(job), mustBeWhole)), (defect) =>
        Schema.is(OutputLost)(defect) ? Stream.fail(defect) : Stream.die(defect),
      ),
    chunks: ({ job, names, reader }) => Stream.chunks(backend.chunks(held.job(job), names, reader)),
    lines: ({ job, names, reader }) =>
      Stream.map(Stream.chunks(backend.lines(held.job(job), names, reader)), joinLines),
  }
}

/** Returns when the client has gone. Closing the scope then ends all that was the connection's. */
export const serveOwner = Effect.fnUntraced(function* (
  wire: Wire,
  hello: OwnerHello,
  membership: Membership,
  far?: Welcome["far"],
): Effect.fn.Return<void, never, Scope.Scope> {
  const { backend, runtime, logs, context } = membership.session
  const held = new ClientHandles()
  const client = yield* makePeer(wire, Callbacks)
  // An ending counts as delivered only if the client still answers a ping. So a client that was cut off while it waited
  // finds the notice when it comes back.
  const isThere =
    hello.client === undefined && hello.keepFor === 0
      ? Effect.void
      : client.ask(
          (rpc) => rpc.ping(),
          () => Effect.interrupt,
        )
  yield* client
    .serve(OwnerCalls, handlers(membership, hello, client, held))
    .pipe(Effect.provideContext(Context.add(context, CallerIsThere, isThere)))

  // Events and logs are sent synchronously, so the client has them before the answer to any call that caused them.
  const tell = (call: Effect.Effect<void, NoAnswer>): void =>
    void Effect.runFork(
      client.ask(
        () => call,
        () => Effect.void,
      ),
    )
  const onEvent = (event: JobEvent): void => tell(client.rpc.changed({ event }))
  const log: Log = (level, message) => tell(client.rpc.log({ level, message }))
  const greet = (): void => {
    welcome(wire, { listed: backend.snapshot({}), far })
    runtime.registry.listeners.add(onEvent)
    logs.add(log)
  }
  yield* Effect.acquireRelease(Effect.sync(greet), () =>
    Effect.sync(() => [runtime.registry.listeners.delete(onEvent), logs.delete(log)]),
  )
  // This comes before the handlers are interrupted, so that one which is slow to end delays no job's stop.
  yield* Effect.addFinalizer(() => Effect.andThen(membership.leave, held.closeAll))
  yield* client.lost
})
