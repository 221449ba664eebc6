// Serves one client that starts jobs. Each call goes to the client's backend, with the job that its number stands for.
import { Context, Effect, Scope } from "../../effect.ts"
import type { RpcGroup } from "effect/rpc"
import { approve } from "../../command/approve.ts"
import type { JobRef } from "../../job/Backend.ts"
import { allJobOperations, serviceOperations } from "../../job/operations/table.ts"
import type { AnyExit } from "../../job/ownership/Lease.ts"
import { eventBacklog } from "../../job/registry/Events.ts"
import { CallerIsThere } from "../../job/registry/Notices.ts"
import { Refused } from "../../model/errors.ts"
import { isGuarded, unguarded } from "../../model/guarded.ts"
import type { JobEvent } from "../../model/listing.ts"
import type { JobInfo, Result } from "../../model/Result.ts"
import { readScenario } from "../../model/Scenario.ts"
import { CallbackCalls, exitOf, kindOf, Notification, OwnerCalls } from "../wire/calls.ts"
import { type OwnerHello, say, type Welcome, welcome } from "../wire/handshake.ts"
import { handlersOf } from "../wire/operations.ts"
import { makePeer, type Peer } from "../wire/Peer.ts"
import type { Wire } from "../wire/Wire.ts"
import { callbacksFor, sendingFrames } from "./callbacks.ts"
import { ClientHandles } from "./ClientHandles.ts"
import type { ClientJobs, LogSink, Membership } from "./ClientJobs.ts"

/** A result that nobody has asked for keeps its data only if that is no more than this, and holds no secret. */
const unaskedBytes = 64 * 1024

const unasked = (result: Result): Result => {
  if (!isGuarded(result) && result.bytes <= unaskedBytes) return result
  const { stdout, stderr, stdoutBytes, stderrBytes, ...rest } = unguarded(result)
  return {
    ...rest,
    stdout: "",
    stderr: "",
    stdoutOmittedBytes: rest.stdoutOmittedBytes + (stdoutBytes?.length ?? Buffer.byteLength(stdout)),
    stderrOmittedBytes: rest.stderrOmittedBytes + (stderrBytes?.length ?? Buffer.byteLength(stderr)),
  }
}

/** `custody serve` has a list of its own, which a client's list can only narrow. */
const approveWithin = (
  own: ReadonlyArray<string>,
  executable: string,
  clients?: ReadonlyArray<string>,
): Effect.Effect<string, Refused> =>
  Effect.flatMap(clients === undefined ? Effect.succeed(executable) : approve(executable, clients), (path) =>
    Effect.mapError(
      approve(path, own),
      ({ reason, message }) =>
        new Refused({ reason, message: message.replace(/Add it.*/, "Pass it to custody serve --approve.") }),
    ),
  )

const handlers = (
  { jobs: { backend }, leave }: Membership,
  { approved }: OwnerHello,
  client: Peer<CallbackCalls>,
  held: ClientHandles,
): RpcGroup.HandlersFrom<OwnerCalls> => {
  const hold = (job: number, ref: JobRef): Effect.Effect<JobInfo> => {
    held.jobs.set(job, ref)
    return ref.call("info")
  }
  return {
    ...handlersOf("job", allJobOperations, (job) => held.job(job).call),
    ...handlersOf("service", serviceOperations, () => backend.call),
    ...(approved && {
      "service.approve": ({ args }: { args: [string, ReadonlyArray<string>?] }) => approveWithin(approved, ...args),
    }),
    start: (start) => {
      const started = backend.start(start.plan, callbacksFor(client, start))
      return Effect.flatMap(Scope.provide(started, held.open(start.job)), (ref) => hold(start.job, ref))
    },
    capture: ({ job, plan, scenario: given }) =>
      Effect.gen(function* () {
        const scenario = yield* Effect.orDie(readScenario(given))
        if (approved !== undefined) yield* approveWithin(approved, scenario.executable)
        const { onFrame, sent } = yield* sendingFrames(client, job)
        return yield* Effect.tap(backend.capture({ plan, scenario }, onFrame), sent)
      }).pipe(Scope.provide(held.open(job))),
    get: ({ job, idOrName, filter }) => Effect.flatMap(backend.get(idOrName, filter), (ref) => hold(job, ref)),
    ended: ({ job }) => Effect.map(Effect.eventually(held.job(job).call("outcome")), unasked),
    unused: ({ job, part }) => held.job(job).whenUnused?.(part) ?? Effect.void,
    detach: ({ job, when }) => held.job(job).detach(when),
    bind: ({ job, binding }) => {
      const release = (exit: AnyExit): Effect.Effect<void> =>
        Effect.ignore(client.rpc.release({ binding, exit: kindOf(exit) }))
      const bound = Scope.provide(held.job(job).bind(release), held.open(binding))
      return Effect.map(bound, (exit) => (exit === undefined ? null : kindOf(exit)))
    },
    close: ({ job, exit, forget }) =>
      Effect.map(held.close(job, exitOf(exit)), () => void (forget && held.jobs.delete(job))),
    forget: ({ job }) => Effect.sync(() => void held.jobs.delete(job)),
    leave: () => Effect.andThen(leave, held.closeAll),
  }
}

/**
 * Sends the client its events and warnings until the scope closes. They are sent synchronously, so it has them before
 * the answer to any call that caused them. A client that has stopped reading gets no more, and later the whole list.
 */
const keepInformed = (wire: Wire, { backend, runtime, logs }: ClientJobs): Effect.Effect<void, never, Scope.Scope> => {
  let unread = 0
  const notify = (notification: Notification): void => {
    if (!wire.isBehind && unread <= eventBacklog) unread = 0
    if (++unread <= eventBacklog) say(wire, Notification, notification)
  }
  wire.onCaughtUp = () => {
    if (unread > eventBacklog) say(wire, Notification, { _tag: "Listed", listed: backend.snapshot({}) })
    unread = 0
  }
  const onEvent = (event: JobEvent | undefined): void => event && notify(event)
  const log: LogSink = (level, message) => notify({ _tag: "Log", level, message })
  const { listeners } = runtime.registry.events
  listeners.add(onEvent)
  logs.add(log)
  return Effect.addFinalizer(() => Effect.sync(() => [listeners.delete(onEvent), logs.delete(log)]))
}

/** Returns when the client has gone. Closing the scope then ends all that was the connection's. */
export const serveOwner = Effect.fnUntraced(function* (
  wire: Wire,
  hello: OwnerHello,
  membership: Membership,
  surroundings?: Welcome["surroundings"],
): Effect.fn.Return<void, never, Scope.Scope> {
  const { jobs } = membership
  const held = new ClientHandles()
  const client = yield* makePeer(wire, CallbackCalls)
  // An ending counts as delivered only if the client still answers a ping. So a client that was cut off while it waited
  // finds the notice when it comes back.
  const mayReturn = hello.client !== undefined || hello.keepFor > 0
  const isThere = mayReturn ? Effect.catch(client.rpc.ping(), () => Effect.interrupt) : Effect.void
  yield* client
    .serve(OwnerCalls, handlers(membership, hello, client, held))
    .pipe(Effect.provideContext(Context.add(jobs.context, CallerIsThere, isThere)))
  yield* Effect.uninterruptible(
    Effect.suspend(() => {
      welcome(wire, { listed: jobs.backend.snapshot({}), surroundings })
      return keepInformed(wire, jobs)
    }),
  )
  // This comes before the handlers are interrupted, so that one which is slow to end delays no job's stop.
  yield* Effect.addFinalizer(() => Effect.andThen(membership.leave, held.closeAll))
  yield* client.lost
})
