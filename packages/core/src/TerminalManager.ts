import { Context, Deferred, type Duration, Effect, Layer, type Scope, Stream } from "effect"
import type { Command } from "./command/Command.ts"
import type { CommandOptions } from "./model/options.ts"
import { invalid } from "./model/validate.ts"
import { type InvalidOptions, JobNotFound, Refused, type StopFailed } from "./model/errors.ts"
import type { Entry } from "./job/Entry.ts"
import type { JobEvent, Notice } from "./model/events.ts"
import { makeJob, stopJobs } from "./client/handle.ts"
import type { Job, StartError, StopOptions } from "./client/Job.ts"
import { type OwnerFilter, ownerIn } from "./model/OwnerFilter.ts"
import { planFor } from "./client/planFor.ts"
import type { JobInfo, Result } from "./model/Result.ts"
import type { Runtime } from "./job/Runtime.ts"
import { start } from "./client/start.ts"
import { Jobs } from "./Jobs.ts"

/** A row of `TerminalManager.list`. */
export interface TerminalInfo extends JobInfo {
  /** The time since it started. */
  readonly age: Duration.Duration
  /** The TCP ports on which its processes listen. Missing where that cannot be told. */
  readonly ports?: ReadonlyArray<number>
}

type StopError = JobNotFound | StopFailed | InvalidOptions

interface Terminals {
  /** Starts a terminal, on pipes or with `pty`. It belongs to the current scope until it is detached. */
  readonly start: (command: Command, options?: CommandOptions) => Effect.Effect<Job, StartError, Scope.Scope>
  /** Finds a job by its id, or else the newest with this name. */
  readonly get: (idOrName: string, filter?: OwnerFilter) => Effect.Effect<Job, JobNotFound | InvalidOptions>
  /** Terminals, detached jobs and adopted leftovers, running or remembered, oldest first. */
  readonly list: (filter?: OwnerFilter) => Effect.Effect<ReadonlyArray<TerminalInfo>>
  /** Stops one job, several at once, or all that an owner is running. An unknown id stops none of them. */
  readonly stop: {
    (idOrName: string, options?: StopOptions & OwnerFilter): Effect.Effect<Result, StopError>
    (
      many: ReadonlyArray<string> | { readonly owner: string },
      options?: StopOptions & OwnerFilter,
    ): Effect.Effect<ReadonlyArray<Result>, StopError>
  }
  /** Forgets an ended job and its notice. A running one is refused. */
  readonly remove: (
    idOrName: string,
    filter?: OwnerFilter,
  ) => Effect.Effect<void, JobNotFound | Refused | InvalidOptions>
  /** The list as it is now, without ports, for code that cannot run an Effect. */
  readonly snapshot: (filter?: OwnerFilter) => ReadonlyArray<JobInfo>
  /** The state of every listed job, and then each change. It ends with the service. */
  readonly events: Stream.Stream<JobEvent>
  /** The notices of endings that have not been acknowledged. */
  readonly notices: (filter?: OwnerFilter) => Effect.Effect<ReadonlyArray<Notice>>
  /** The same, and then each new one. A notice comes again on every new subscription until it is acknowledged. */
  readonly endings: (filter?: OwnerFilter) => Stream.Stream<Notice>
  /** Drops the notice of the job with this id, if there is one. */
  readonly acknowledge: (id: string) => Effect.Effect<void>
}

const make = (runtime: Runtime): Terminals => {
  const { table } = runtime
  const ownedBy = (entries: Iterable<Entry>, owner: string | undefined): ReadonlyArray<Entry> =>
    [...entries].filter(({ plan }) => owner === undefined || plan.owner === owner)
  const listed = (owner: string | undefined): ReadonlyArray<Entry> =>
    ownedBy(table.entries, owner).filter(({ isListed }) => isListed)
  // What cannot fail for a well-typed caller has no error type, so there a bad filter is a defect.
  const sureOwner = (filter?: OwnerFilter): Effect.Effect<string | undefined> => Effect.orDie(ownerIn(filter))

  const notFound = (id: string, why: string): JobNotFound =>
    new JobNotFound({ id, message: `No terminal has the id or name "${id}": ${why}.` })

  const find = (idOrName: string, filter?: OwnerFilter): Effect.Effect<Entry, JobNotFound | InvalidOptions> =>
    Effect.flatMap(ownerIn(filter), (owner) => {
      const entries = listed(owner)
      const named = entries.filter(({ plan }) => plan.name !== undefined && plan.name === idOrName)
      const entry =
        entries.find(({ id }) => id === idOrName) ?? named.findLast(({ isEnded }) => !isEnded) ?? named.at(-1)
      return entry ? Effect.succeed(entry) : Effect.fail(notFound(idOrName, "it never existed, or is forgotten"))
    })

  const describe = Effect.fnUntraced(function* (entry: Entry): Effect.fn.Return<TerminalInfo> {
    const asked = entry.live === undefined || entry.isEnded ? Effect.succeed([]) : entry.live.tree.ports
    const ports = yield* Effect.orElseSucceed(asked, () => undefined)
    return { ...entry.info, age: entry.age, ...(ports && { ports }) }
  })

  const stop = Effect.fn("TerminalManager.stop")(function* (
    target: string | ReadonlyArray<string> | OwnerFilter,
    given: StopOptions & OwnerFilter = {},
  ) {
    if (given === null || typeof given !== "object") return yield* invalid("options", "expected an object")
    const { owner, ...options } = given
    if (typeof target === "string" || Array.isArray(target)) {
      const entries = yield* Effect.forEach([target].flat(), (id) => find(id, { owner }))
      const results = yield* stopJobs(runtime, entries, options)
      return typeof target === "string" ? results[0] : results
    }
    const tag: unknown = Object(target).owner
    if (typeof tag !== "string") return yield* invalid("owner", "expected an id, a name, a list of them, or { owner }")
    return yield* stopJobs(runtime, ownedBy(ownedBy(table.running, tag), owner), options)
  })

  return {
    start: Effect.fn("TerminalManager.start")(function* (command, options) {
      const plan = yield* planFor(runtime.defaults, { kind: "terminal", attended: true }, command, options)
      return yield* start(runtime, plan)
    }),
    get: Effect.fnUntraced(function* (idOrName, filter) {
      const entry = yield* find(idOrName, filter)
      const live = yield* Effect.mapError(Deferred.await(entry.started), () => notFound(idOrName, "it did not start"))
      return makeJob(runtime, entry, live)
    }),
    list: (filter) =>
      Effect.flatMap(sureOwner(filter), (owner) => Effect.forEach(listed(owner), describe, { concurrency: 8 })),
    // The overloads tie the shape of the result to that of the target, which one signature cannot say.
    stop: stop as Terminals["stop"],
    remove: Effect.fnUntraced(function* (idOrName, filter) {
      const entry = yield* find(idOrName, filter)
      if (!entry.isEnded) {
        return yield* new Refused({ reason: "StillRunning", message: `Job ${entry.id} is running. Stop it first.` })
      }
      table.notices.acknowledge(entry.id)
      table.forget(entry)
    }),
    snapshot: (filter) => listed(Effect.runSync(sureOwner(filter))).map(({ info }) => info),
    events: table.events,
    notices: (filter) => Effect.map(sureOwner(filter), (owner) => table.notices.pending(owner)),
    endings: (filter) => Stream.unwrap(Effect.map(sureOwner(filter), (owner) => table.notices.stream(owner))),
    acknowledge: (id) => Effect.sync(() => table.notices.acknowledge(id)),
  }
}

/**
 * Background terminals: dev servers, watchers, REPLs and prompts.
 *
 * @example
 * ```ts
 * const terminals = yield* TerminalManager
 * const dev = yield* terminals.start("npm run dev", { name: "dev", pty: true })
 * const { reason } = yield* dev.waitFor({ port: 3000, timeout: "30 seconds" })
 * if (reason === "port") yield* dev.detach
 * ```
 */
export class TerminalManager extends Context.Service<TerminalManager, Terminals>()("effect-custody/TerminalManager") {
  static readonly layer: Layer.Layer<TerminalManager, never, Jobs> = Layer.effect(
    TerminalManager,
    Jobs.useSync(({ runtime }) => make(runtime)),
  )
}
