// The backend that runs jobs in this process, with the handlers of the operations on its whole table of jobs.
import { Deferred, Effect } from "../../effect.ts"
import { approve } from "../../command/approve.ts"
import type { Callbacks } from "../../command/Callbacks.ts"
import { JobNotFound, Refused, type StopFailed } from "../../model/errors.ts"
import type { NoticeFilter, TerminalInfo } from "../../model/listing.ts"
import type { Result } from "../../model/Result.ts"
import type { Backend, JobRef } from "../Backend.ts"
import type { Entry } from "../Entry.ts"
import { type StopRequest, stopRequestOf } from "../manager/Requests.ts"
import { detach } from "../ownership/detach.ts"
import type { Lease } from "../ownership/Lease.ts"
import { restart } from "../ownership/restart.ts"
import { startJob } from "../ownership/start.ts"
import { defaultSubscriber } from "../registry/Notices.ts"
import type { Runtime } from "../Runtime.ts"
import { Dialogue } from "../wait/Dialogue.ts"
import { type AnyAnswer, type Call, chain, type Declaration, type Handlers, type Table } from "./Declaration.ts"
import { type CalledJob, jobHandlers, untilReady } from "./handlers.ts"
import { allJobOperations, serviceOperations } from "./table.ts"

/** A handler runs each time that its Effect or Stream does, and no sooner. */
const calling = <T extends Table, Subject>(table: T, handlers: Handlers<T, Subject>, subject: Subject): Call<T> =>
  ((name, ...args) =>
    chain(table[name] as Declaration, Effect.void, () => handlers[name](subject, ...args) as AnyAnswer)) as Call<T>

const refTo = (job: Omit<CalledJob, "dialogue">, lease?: Lease, callbacks: Callbacks = {}): JobRef => ({
  id: job.entry.id,
  pid: job.live.tree.pid,
  call: calling(allJobOperations, jobHandlers, { ...job, dialogue: new Dialogue() }),
  abandon: (exit) => lease?.close(exit) ?? Effect.void,
  whenUnused: (part) =>
    part === "scope" ? (lease?.ended.await ?? Effect.void) : job.entry.lineage.whenUnused(callbacks),
  detach: (when) => detach(job.runtime, job.entry, lease, when),
  bind: (release) => Effect.suspend(() => job.entry.scope.bind(release)),
})

const notFound = ({ secrets }: Runtime, idOrName: string, why: string): JobNotFound => {
  const id = secrets.redact(idOrName)
  return new JobNotFound({ id, message: `No terminal has the id or name "${id}": ${why}.` })
}

const find = (runtime: Runtime, idOrName: string, { owner }: NoticeFilter): Effect.Effect<Entry, JobNotFound> =>
  Effect.suspend(() => {
    const entry = runtime.registry.find(idOrName, owner)
    return entry ? Effect.succeed(entry) : notFound(runtime, idOrName, "it never existed, or is forgotten")
  })

/** Whoever finds a job that has an owner, without naming that owner, is an observer. */
const subscriberFor = ({ plan }: Entry, { owner, subscriber }: NoticeFilter): string | undefined =>
  subscriber ?? (owner === plan.owner ? defaultSubscriber : undefined)

const describe = Effect.fnUntraced(function* (entry: Entry): Effect.fn.Return<TerminalInfo> {
  const { live, isEnded } = entry.state
  const asked = live === undefined || isEnded ? Effect.succeed([]) : live.tree.ports
  const ports = yield* Effect.orElseSucceed(asked, () => undefined)
  return { ...entry.info, age: entry.state.age, ...(ports && { ports }) }
})

/** Stops the jobs at once. Their endings count as delivered only if all are, since a failure gives no results. */
const stopAll = (
  { registry }: Runtime,
  entries: ReadonlyArray<Entry>,
  subscriberOf: (entry: Entry) => string | undefined,
  request: StopRequest,
): Effect.Effect<ReadonlyArray<Result>, StopFailed> =>
  entries.reduce(
    (stop, entry) => registry.notices.delivering(entry, subscriberOf(entry), stop),
    Effect.suspend(() =>
      Effect.forEach(
        entries.map((entry) => entry.stop(request)),
        Effect.exit,
      ),
    ).pipe(Effect.flatMap((exits) => Effect.all(exits))),
  )

const serviceHandlers: Handlers<typeof serviceOperations, Runtime> = {
  jobs: ({ registry }, { owner }) => Effect.succeed(registry.infos(owner)),
  list: ({ registry }, { owner }) => Effect.forEach(registry.listed(owner), describe, { concurrency: 8 }),
  notices: ({ registry }, filter) => Effect.succeed(registry.notices.pending(filter)),
  endings: ({ registry }, filter) => registry.notices.stream(filter),
  allEvents: ({ registry }) => registry.allEvents.stream,
  acknowledge: ({ registry }, id, filter) => Effect.sync(() => registry.notices.acknowledge(id, filter)),
  stop: Effect.fnUntraced(function* (runtime, target, filter, options) {
    const request = stopRequestOf(options)
    if (!("owner" in target)) {
      const entries = yield* Effect.forEach(target, (id) => find(runtime, id, filter))
      return yield* stopAll(runtime, entries, (entry) => subscriberFor(entry, filter), request)
    }
    const owned = runtime.registry.entries(filter.owner).filter(({ plan }) => plan.owner === target.owner)
    const running = owned.filter(({ state }) => !state.isEnded)
    return yield* stopAll(runtime, running, () => filter.subscriber ?? defaultSubscriber, request)
  }),
  restart: Effect.fnUntraced(function* (runtime, idOrName, filter, options) {
    const { notices } = runtime.registry
    const found = yield* find(runtime, idOrName, filter)
    const subscriber = subscriberFor(found, filter)
    const begin = restart(runtime, found, { ...stopRequestOf(options), reason: "restart" })
    const stop = Effect.tap(begin, ({ stopped }) => stopped)
    // The job that is stopped may be a restart of the one that was named.
    const { next } = yield* notices.delivering(
      found,
      subscriber,
      notices.delivering(found.lineage.newest ?? found, subscriber, stop),
    )
    return yield* untilReady(runtime, next, subscriber)
  }),
  remove: Effect.fnUntraced(function* (runtime, idOrName, filter) {
    const entry = yield* find(runtime, idOrName, filter)
    if (entry.state.isEnded) return runtime.registry.remove(entry)
    return yield* new Refused({ reason: "StillRunning", message: `Job ${entry.id} is running. Stop it first.` })
  }),
  approve: (_, executable, approved = []) => approve(executable, approved),
}

/** `capture/` stands on this folder, so `Jobs` adds the backend's `capture`. */
export const localBackend = (runtime: Runtime): Omit<Backend, "capture"> => ({
  start: Effect.fnUntraced(function* (plan, callbacks) {
    const { entry, live, lease } = yield* startJob(runtime, plan, callbacks)
    return refTo(
      { runtime, entry, live, subscriber: defaultSubscriber, isStreaming: plan.streamed === true },
      lease,
      callbacks,
    )
  }),
  get: Effect.fnUntraced(function* (idOrName, filter) {
    const entry = yield* find(runtime, idOrName, filter)
    const started = Deferred.await(entry.state.started)
    const live = yield* Effect.mapError(started, () => notFound(runtime, idOrName, "it did not start"))
    return refTo({ runtime, entry, live, subscriber: subscriberFor(entry, filter), isStreaming: false })
  }),
  call: calling(serviceOperations, serviceHandlers, runtime),
  snapshot: ({ owner }) => runtime.registry.listed(owner).map(({ info }) => info),
  events: runtime.registry.events.stream,
})
