// The backend that runs jobs in this process. It only finds the job that a request names, and passes the request on.
import { Deferred, Effect, Stream } from "effect"
import { approve } from "../capture/approve.ts"
import { record } from "../capture/record.ts"
import type { Entry, Live } from "./Entry.ts"
import * as Controls from "./io/controls.ts"
import * as Reads from "./io/reads.ts"
import * as Streams from "./io/streams.ts"
import { processes, usage } from "./io/usage.ts"
import * as Terminal from "./io/terminal.ts"
import { detach } from "./ownership/detach.ts"
import { startJob } from "./ownership/start.ts"
import { defaultSubscriber } from "./registry/Notices.ts"
import type { Runtime } from "./Runtime.ts"
import { waitFor } from "./wait/waitFor.ts"
import { JobNotFound, Refused, type StopFailed } from "../model/errors.ts"
import type { NoticeFilter, TerminalInfo } from "../model/listing.ts"
import type { Result } from "../model/Result.ts"
import type { Backend, JobRef, StopRequest } from "./Backend.ts"

/** Whoever finds a job that has an owner, without naming that owner, is an observer. */
const subscriberFor = ({ plan }: Entry, { owner, subscriber }: NoticeFilter): string | undefined =>
  subscriber ?? (owner === plan.owner ? defaultSubscriber : undefined)

const describe = Effect.fnUntraced(function* (entry: Entry): Effect.fn.Return<TerminalInfo> {
  const { live, isEnded } = entry.progress
  const asked = live === undefined || isEnded ? Effect.succeed([]) : live.tree.ports
  const ports = yield* Effect.orElseSucceed(asked, () => undefined)
  return { ...entry.info, age: entry.progress.age, ...(ports && { ports }) }
})

export const localBackend = (runtime: Runtime): Backend => {
  const { registry } = runtime
  const { notices } = registry
  const givenOut = new WeakMap<JobRef, Entry>()

  const refer = (entry: Entry, { tree }: Live, asker: Omit<JobRef, "id" | "pid">): JobRef => {
    const job = { id: entry.id, pid: tree.pid, ...asker }
    givenOut.set(job, entry)
    return job
  }

  const notFound = (idOrName: string, why: string = "it never existed, or is forgotten"): JobNotFound => {
    const id = runtime.secrets.redact(String(idOrName))
    return new JobNotFound({ id, message: `No terminal has the id or name "${id}": ${why}.` })
  }

  const find = (idOrName: string, { owner }: NoticeFilter): Effect.Effect<Entry, JobNotFound> =>
    Effect.suspend(() => {
      const entry = registry.find(idOrName, owner)
      return entry === undefined ? Effect.fail(notFound(idOrName)) : Effect.succeed(entry)
    })

  const withJob = <A, E, R>(job: JobRef, use: (entry: Entry, live: Live) => Effect.Effect<A, E, R>) =>
    Effect.suspend(() => {
      const entry = givenOut.get(job) ?? registry.entries().find(({ id }) => id === job.id)
      return entry?.progress.live ? use(entry, entry.progress.live) : Effect.die(notFound(job.id))
    })

  const onJob =
    <Request extends Array<unknown>, A, E, R>(
      use: (entry: Entry, live: Live, ...request: Request) => Effect.Effect<A, E, R>,
    ) =>
    (job: JobRef, ...request: Request): Effect.Effect<A, E, R> =>
      withJob(job, (entry, live) => use(entry, live, ...request))

  const streamOf =
    <Request extends Array<unknown>, A, E>(
      use: (entry: Entry, live: Live, ...request: Request) => Stream.Stream<A, E>,
    ) =>
    (job: JobRef, ...request: Request): Stream.Stream<A, E> =>
      Stream.unwrap(withJob(job, (entry, live) => Effect.succeed(use(entry, live, ...request))))

  /** Stops the jobs at once. Their endings count as delivered only if all are, since a failure gives no results. */
  const stopAll = (
    entries: ReadonlyArray<Entry>,
    subscriberOf: (entry: Entry) => string | undefined,
    request: StopRequest,
  ): Effect.Effect<ReadonlyArray<Result>, StopFailed> =>
    entries.reduce(
      (stop, entry) => notices.delivering(entry, subscriberOf(entry), stop),
      Effect.suspend(() =>
        Effect.forEach(
          entries.map((entry) => entry.stop(request)),
          Effect.exit,
        ),
      ).pipe(Effect.flatMap((exits) => Effect.all(exits))),
    )

  return {
    start: (plan, callbacks) =>
      Effect.map(startJob(runtime, plan, callbacks), ({ entry, live, lease }) =>
        refer(entry, live, { lease: lease.id, subscriber: defaultSubscriber }),
      ),
    approve: (executable, approved = runtime.approved) => approve(executable, approved),
    capture: (request, onFrame) => record(runtime, request, onFrame),

    jobs: ({ owner }) => Effect.sync(() => registry.infos(owner)),
    list: ({ owner }) => Effect.suspend(() => Effect.forEach(registry.listed(owner), describe, { concurrency: 8 })),
    snapshot: ({ owner }) => registry.listed(owner).map(({ info }) => info),
    get: Effect.fnUntraced(function* (idOrName, filter) {
      const entry = yield* find(idOrName, filter)
      const started = Deferred.await(entry.progress.started)
      const live = yield* Effect.mapError(started, () => notFound(idOrName, "it did not start"))
      return refer(entry, live, { subscriber: subscriberFor(entry, filter) })
    }),
    stopAll: Effect.fnUntraced(function* (target, filter, request) {
      if (!("owner" in target)) {
        const entries = yield* Effect.forEach(target, (id) => find(id, filter))
        return yield* stopAll(entries, (entry) => subscriberFor(entry, filter), request)
      }
      const owned = registry.entries(filter.owner).filter(({ plan }) => plan.owner === target.owner)
      const running = owned.filter(({ progress }) => !progress.isEnded)
      return yield* stopAll(running, () => filter.subscriber ?? defaultSubscriber, request)
    }),
    remove: Effect.fnUntraced(function* (idOrName, filter) {
      const entry = yield* find(idOrName, filter)
      if (entry.progress.isEnded) return registry.remove(entry)
      return yield* new Refused({ reason: "StillRunning", message: `Job ${entry.id} is running. Stop it first.` })
    }),
    events: registry.events,
    notices: (filter) => Effect.sync(() => notices.pending(filter)),
    endings: (filter) => notices.stream(filter),
    acknowledge: (id, filter) => Effect.sync(() => notices.acknowledge(id, filter)),

    info: onJob((entry) => Effect.succeed(entry.info)),
    usage: onJob(usage),
    processes: onJob(processes),
    wait: (job) => withJob(job, (entry) => notices.delivering(entry, job.subscriber, entry.progress.result)),
    outcome: onJob((entry) => entry.progress.outcome),
    stop: (job, request) =>
      withJob(job, (entry) =>
        notices.delivering(
          entry,
          job.subscriber,
          Effect.suspend(() => entry.stop(request)),
        ),
      ),
    requestStop: onJob((entry, _, request) => Effect.sync(() => void entry.stop(request))),
    detach: (job, when) => withJob(job, (entry) => detach(runtime, entry, job.lease, when)),
    bind: onJob((entry, _, release) => entry.scope.bind(release)),
    warn: onJob((entry, _, message) => entry.warn(message)),
    setTimeout: onJob(Controls.setTimeout),
    signal: onJob(Controls.signal),
    write: onJob(Controls.write),
    answer: onJob(Controls.answer),
    paste: onJob(Terminal.paste),
    press: onJob(Terminal.press),
    endInput: onJob(Controls.endInput),
    resize: onJob(Terminal.resize),
    click: onJob(Terminal.click),
    scroll: onJob(Terminal.scroll),
    attach: streamOf(Terminal.attach),
    screen: onJob((_, live) => Terminal.screen(live)),
    read: onJob((_, live, options) => Reads.read(live, options)),
    tail: onJob((_, live, lines) => Reads.tail(live, lines)),
    search: onJob((_, live, pattern, options) => Reads.search(live, pattern, options)),
    output: streamOf(Streams.followLog),
    chunks: streamOf(Streams.chunks),
    lines: streamOf(Streams.lines),
    discardLog: onJob(({ plan }, { output }) =>
      plan.log === "temporary" ? Effect.sync(() => runtime.logs.discard(output.log)) : Effect.void,
    ),
    waitFor: (job, request) =>
      withJob(job, (entry, live) =>
        notices.delivering(entry, job.subscriber, waitFor(entry, live, request), ({ reason }) => reason === "ended"),
      ),
  }
}
