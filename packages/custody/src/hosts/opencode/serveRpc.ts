// Serves the RPC: finds its jobs, and makes the views of them that a client draws.
import { Effect, Option, Redacted, type Scope, Stream } from "../../effect.ts"
import type { Job } from "../../Job.ts"
import type { InvalidOptions, JobNotFound, OutputLost, Refused } from "../../model/errors.ts"
import type { JobEvent } from "../../model/listing.ts"
import type { JobInfo } from "../../model/Result.ts"
import type { TerminalManager } from "../../TerminalManager.ts"
import type { UserControls, WaitingCall } from "../../agent/UserControls.ts"
import { fullScreenOf } from "../../agent/tools/report.ts"
import type { OpenCode, OpenCodeError, RpcCall } from "./host.ts"
import { CustodyRpc } from "./rpc.ts"

type RpcAnswer<Name extends keyof typeof CustodyRpc.methods> = (typeof CustodyRpc.methods)[Name]["output"]["Type"]

/** The jobs of one project directory. The host makes an instance of the plugin for each. */
export interface ProjectJobs {
  readonly terminals: TerminalManager["Service"]
  readonly controls: UserControls
  /** The events of every job, foreground commands and captures included. */
  readonly events: Stream.Stream<JobEvent>
}

interface JobTarget {
  readonly id: string
  readonly owner?: string
}

type FindJob = (target: JobTarget) => Effect.Effect<Job, JobNotFound | InvalidOptions | Refused>

/** A client that watches a foreground command must be able to read how it ended, so this many are remembered. */
const mostRemembered = 16

/** Finds terminals, and also foreground commands, which the `TerminalManager` does not know. */
const makeFindJob = ({ terminals, controls }: ProjectJobs): FindJob => {
  let remembered: ReadonlyArray<WaitingCall> = []
  return Effect.fnUntraced(function* ({ id, owner }) {
    const isMeant = ({ job, session, foreground }: WaitingCall): boolean =>
      foreground && job.id === id && (owner === undefined || owner === session)
    const running = (yield* controls.waiting).find(isMeant)
    if (running !== undefined && !remembered.includes(running))
      remembered = [...remembered, running].slice(-mostRemembered)
    return yield* Effect.catchTag(terminals.get(id, { owner }), "JobNotFound", (error) => {
      const command = remembered.find(isMeant)
      return command === undefined ? Effect.fail(error) : Effect.succeed(command.job)
    })
  })
}

const overviewOf = Effect.fnUntraced(function* (
  owners: ReadonlyArray<string>,
  { terminals, controls }: ProjectJobs,
  findJob: FindJob,
): Effect.fn.Return<RpcAnswer<"overview">> {
  // The waits are read first, so a command that moves to the background meanwhile is in one list at least.
  const waits = (yield* controls.waiting).filter(({ session }) => owners.includes(session))
  const listed = (yield* terminals.list()).filter(({ owner }) => owner !== undefined && owners.includes(owner))
  const unlisted = waits.filter(({ job, foreground }) => foreground && !listed.some(({ id }) => id === job.id))
  const commands = yield* Effect.forEach(unlisted, ({ job }) => job.info)

  const memoryOf = ({ id }: JobInfo): Effect.Effect<number | undefined> =>
    findJob({ id }).pipe(
      Effect.flatMap((job) => job.usage),
      Effect.match({ onSuccess: ({ memory }) => memory, onFailure: () => undefined }),
    )
  const jobs = yield* Effect.forEach([...listed, ...commands], (info) =>
    Effect.map(info.status === "running" ? memoryOf(info) : Effect.undefined, (memory) => ({
      ...info,
      ...(memory !== undefined && { memory }),
      foreground: commands.includes(info),
      awaited: waits.some(({ job }) => job.id === info.id),
    })),
  )
  const requests = yield* Effect.forEach(yield* controls.requests, ({ job, message }) =>
    Effect.map(job.info, (info) => ({ info, message })),
  )
  return { jobs, requests }
})

/** The last lines of output, or the whole screen of a full-screen program. */
const tailOf = Effect.fnUntraced(function* (
  job: Job,
  lines: number,
): Effect.fn.Return<RpcAnswer<"tail">, InvalidOptions | OutputLost | Refused> {
  return (yield* fullScreenOf(job, yield* job.info)) ?? (yield* job.tail(lines))
})

/** Waits until there is output beyond a cursor or the job has ended, for two seconds at most. */
const untilChanged = Effect.fnUntraced(function* (job: Job, after: number) {
  for (;;) {
    const { cursor, status } = yield* job.info
    if (cursor !== after || status !== "running") return
    yield* Effect.sleep("15 millis")
  }
}, Effect.timeoutOption("2 seconds"))

/**
 * The whole screen, as the bytes that draw it. Each answer stands alone, so the server keeps nothing for a viewer, a
 * flood costs no more than a screen, and the job's own emulator goes on answering the program's queries.
 */
const screenOf = Effect.fnUntraced(function* (
  job: Job,
  after: number | undefined,
): Effect.fn.Return<RpcAnswer<"screen">, Refused> {
  if (after !== undefined) yield* untilChanged(job, after)
  // The cursor is taken first, so output that comes while the screen is drawn is fetched next time.
  const { cursor, status } = yield* job.info
  const { cols, rows } = yield* job.screen
  const drawing = Option.getOrUndefined(yield* Stream.runHead(job.attach))
  return { cols, rows, ansi: new TextDecoder().decode(drawing), cursor, ended: status !== "running" }
})

/** Serves `CustodyRpc` until the scope closes. */
export const serveRpc = Effect.fnUntraced(function* (
  host: OpenCode,
  jobs: ProjectJobs,
): Effect.fn.Return<void, OpenCodeError, Scope.Scope> {
  const { terminals, controls } = jobs
  const findJob = makeFindJob(jobs)
  const withJob = <A>(
    target: JobTarget,
    { error }: RpcCall,
    use: (job: Job) => Effect.Effect<A, { readonly _tag: string; readonly message: string }>,
  ): Effect.Effect<A, OpenCodeError> =>
    Effect.mapError(Effect.flatMap(findJob(target), use), ({ _tag, message }) =>
      _tag === "JobNotFound" ? error("not_found", message, {}) : error("failed", message, { tag: _tag }),
    )

  const { events } = yield* host.rpc.register(CustodyRpc, {
    list: terminals.list,
    read: ({ cursor, maxBytes, ...target }, call) => withJob(target, call, (job) => job.read({ cursor, maxBytes })),
    wait: ({ text, port, cursor, timeoutMs, ...target }, call) =>
      withJob(target, call, (job) => job.waitFor({ text, port, cursor, timeout: timeoutMs })),
    stop: (target, call) => withJob(target, call, (job) => Effect.andThen(job.stop(), job.info)),
    get: (target, call) => withJob(target, call, (job) => job.info),
    overview: ({ owners }) => overviewOf(owners, jobs, findJob),
    tail: ({ lines, ...target }, call) => withJob(target, call, (job) => tailOf(job, lines)),
    screen: ({ after, ...target }, call) => withJob(target, call, (job) => screenOf(job, after)),
    resize: ({ cols, rows, ...target }, call) =>
      withJob(target, call, (job) => Effect.as(job.resize({ cols, rows }), {})),
    type: ({ data, ...target }, call) => withJob(target, call, (job) => Effect.as(controls.type(job, data), {})),
    answer: ({ answer, ...target }, call) => {
      const given =
        typeof answer === "string" ? answer : { line: answer.secret ? Redacted.make(answer.line) : answer.line }
      return withJob(target, call, (job) => Effect.as(controls.answer(job, given), {}))
    },
    background: ({ owner }) => Effect.map(controls.moveToBackground(owner), (moved) => ({ moved })),
  })

  const publish = <A>(changes: Stream.Stream<A>, emit: (change: A) => Effect.Effect<void, OpenCodeError>) =>
    Effect.forkScoped(Stream.runForEach(changes, (change) => Effect.ignore(emit(change), { log: "Warn" })))
  yield* publish(jobs.events, ({ _tag, info }) => events.emit("changed", { change: _tag, info }))
  yield* publish(controls.changes, () => events.emit("waiting", {}))
})
