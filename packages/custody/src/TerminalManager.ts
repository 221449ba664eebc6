import { Context, Effect, type Layer, Stream } from "./effect.ts"
import { makeJob } from "./job/handle/handle.ts"
import type { Job } from "./Job.ts"
import { type Internals, type Start, startCommand, starting } from "./job/handle/start.ts"
import { internals, type Jobs, onJobs } from "./Jobs.ts"
import { StopOptions } from "./model/controls.ts"
import type { InvalidOptions, JobNotFound, Refused, StartError, StopFailed } from "./model/errors.ts"
import { type JobEvent, type Notice, NoticeFilter, OwnerFilter, type TerminalInfo } from "./model/listing.ts"
import type { JobInfo, Result } from "./model/Result.ts"
import { invalid, validator } from "./model/validate.ts"
import type { WaitFailed } from "./model/waiting.ts"

type StopError = JobNotFound | StopFailed | InvalidOptions | Refused

interface Terminals {
  /** Starts a terminal, on pipes or with `pty`. It belongs to the current scope until it is detached. */
  readonly start: Start
  /** Finds a job by its id, or else the newest with this name. Waiting on it takes a notice only for its owner. */
  readonly get: (idOrName: string, filter?: NoticeFilter) => Effect.Effect<Job, JobNotFound | InvalidOptions | Refused>
  /** Terminals, detached jobs and adopted leftovers, running or remembered, oldest first. */
  readonly list: (filter?: OwnerFilter) => Effect.Effect<ReadonlyArray<TerminalInfo>>
  /** Stops one job, several at once, or all that an owner is running. An unknown id stops none of them. */
  readonly stop: {
    (idOrName: string, options?: StopOptions & NoticeFilter): Effect.Effect<Result, StopError>
    (
      many: ReadonlyArray<string> | { readonly owner: string },
      options?: StopOptions & NoticeFilter,
    ): Effect.Effect<ReadonlyArray<Result>, StopError>
  }
  /**
   * Stops a job if it runs, starts its command again, and waits for its `ready`. The new job has the owner, the name and
   * the callbacks of the old one.
   */
  readonly restart: (
    idOrName: string,
    options?: Omit<StopOptions, "reason"> & NoticeFilter,
  ) => Effect.Effect<Job, StopError | StartError | WaitFailed>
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
  readonly notices: (filter?: NoticeFilter) => Effect.Effect<ReadonlyArray<Notice>>
  /** The same, and then each new one. A notice comes again on every new subscription until it is acknowledged. */
  readonly endings: (filter?: NoticeFilter) => Stream.Stream<Notice>
  /** Drops the subscriber's notice of the job with this id, if there is one. Other subscribers keep theirs. */
  readonly acknowledge: (id: string, filter?: Pick<NoticeFilter, "subscriber">) => Effect.Effect<void>
}

const validStop = validator("options", StopOptions)
const validOwner = validator("filter", OwnerFilter)
const validFilter = validator("filter", NoticeFilter)

// What cannot fail for a well-typed caller has no error type, so there a bad filter is a defect.
const sureOwner = (filter: OwnerFilter = {}): Effect.Effect<OwnerFilter> => Effect.orDie(validOwner(filter))
const sureFilter = (filter: NoticeFilter = {}): Effect.Effect<NoticeFilter> => Effect.orDie(validFilter(filter))

const validStopAndFilter = Effect.fnUntraced(function* (
  given: StopOptions & NoticeFilter,
): Effect.fn.Return<{ readonly filter: NoticeFilter; readonly options: StopOptions }, InvalidOptions> {
  if (given === null || typeof given !== "object") return yield* invalid("options", "expected an object")
  const { owner, subscriber, ...options } = given
  return { filter: yield* validFilter({ owner, subscriber }), options: yield* validStop(options) }
})

const make = (jobs: Internals): Terminals => {
  const { backend } = jobs
  const stop = Effect.fn("TerminalManager.stop")(function* (
    target: string | ReadonlyArray<string> | OwnerFilter,
    given: StopOptions & NoticeFilter = {},
  ) {
    const { filter, options } = yield* validStopAndFilter(given)
    const tag: unknown = Object(target).owner
    const many =
      typeof target === "string" || Array.isArray(target)
        ? [target].flat().map(String)
        : typeof tag === "string" && { owner: tag }
    if (many === false) return yield* invalid("owner", "expected an id, a name, a list of them, or { owner }")
    const results = yield* backend.call("stop", many, filter, options)
    return typeof target === "string" ? results[0] : results
  })

  return {
    start: starting(backend, "terminal", (...args) => startCommand(jobs, ...args)),
    restart: Effect.fn("TerminalManager.restart")(function* (idOrName, given = {}) {
      const { filter, options } = yield* validStopAndFilter(given)
      return makeJob(yield* backend.get(yield* backend.call("restart", String(idOrName), filter, options), filter))
    }),
    get: (idOrName, filter = {}) =>
      Effect.map(Effect.andThen(validFilter(filter), backend.get(String(idOrName), filter)), makeJob),
    list: (filter) => Effect.flatMap(sureOwner(filter), (filter) => backend.call("list", filter)),
    // The overloads tie the shape of the result to that of the target, which one signature cannot say.
    stop: stop as Terminals["stop"],
    remove: (idOrName, filter = {}) =>
      Effect.andThen(validOwner(filter), backend.call("remove", String(idOrName), filter)),
    snapshot: (filter) => backend.snapshot(Effect.runSync(sureOwner(filter))),
    events: backend.events,
    notices: (filter) => Effect.flatMap(sureFilter(filter), (filter) => backend.call("notices", filter)),
    endings: (filter) => Stream.unwrap(Effect.map(sureFilter(filter), (filter) => backend.call("endings", filter))),
    acknowledge: (id, filter) =>
      Effect.flatMap(sureFilter(filter), (filter) => backend.call("acknowledge", String(id), filter)),
  }
}

/**
 * Background terminals: dev servers, watchers, REPLs and prompts.
 *
 * @example
 * ```ts
 * const terminals = yield* TerminalManager
 * const dev = yield* terminals.start("npm run dev", { name: "dev", pty: true, ready: { port: 3000 } })
 * yield* dev.detach
 * yield* terminals.restart("dev")
 * ```
 */
export class TerminalManager extends Context.Service<TerminalManager, Terminals>()("effect-custody/TerminalManager") {
  static readonly layer: Layer.Layer<TerminalManager, never, Jobs> = onJobs(
    TerminalManager,
    Effect.map(internals, make),
  )
}
