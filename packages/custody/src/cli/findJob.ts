// What `logs`, `attach`, `stop` and `restart` share: finding the jobs that IDs name and reporting a failure.
import { fstatSync } from "node:fs"
import { Data, Effect, type Scope } from "../effect.ts"
import { Argument } from "effect/cli"
import type { Unavailable } from "../model/errors.ts"
import { type HostedJob, newestOfEachName, type Survey, survey } from "../remote/viewing.ts"
import { isNoAnswer } from "../remote/wire/Peer.ts"
import { wasLeft } from "../remote/wire/Wire.ts"
import { complain, warn } from "./exit.ts"
import { escapeControls } from "./escape.ts"

export const jobId = Argument.String("ID").pipe(
  Argument.withDescription("A job's id or name, as `custody ps` shows them"),
)

export const jobIds = Argument.String("ID").pipe(
  Argument.withDescription("The ids or names of jobs, as `custody ps` shows them"),
  Argument.atLeast(1),
)

/** The status is 1 if the ID does not name one job that can do what is asked, and 2 for any other trouble. */
export class Failure extends Data.TaggedError("Failure")<{
  readonly status: 1 | 2
  readonly message: string
  readonly details?: ReadonlyArray<string>
}> {}

export const warnOf = (problems: ReadonlyArray<string>): Effect.Effect<void> =>
  Effect.forEach(problems, (problem) => warn(escapeControls(problem)), { discard: true })

export interface Trouble {
  readonly _tag: string
  readonly message: string
}

/** Reports a failure, under the job's label if there are several. The worst failure decides the exit status. */
export const report = (error: Trouble, label?: string): Effect.Effect<void> =>
  Effect.suspend(() => {
    const { status, details = [] } = error instanceof Failure ? error : { status: error._tag === "JobNotFound" ? 1 : 2 }
    const message = isNoAnswer(error) ? `The job's host ${error.reason.message}.` : error.message
    // Only this error goes on with lines of the job's output.
    const [first = "", ...output] = error._tag === "WaitFailed" ? message.split("\n") : [message]
    const lines = [label === undefined ? first : `${label}: ${first}`, ...output, ...details]
    return complain(lines.map(escapeControls).join("\n  "), Math.max(status, Number(process.exitCode ?? 0)))
  })

/** Runs a command, and reports its failure. */
export const reporting = <R>(
  command: Effect.Effect<void, Trouble, R>,
): Effect.Effect<void, never, Exclude<R, Scope.Scope>> => Effect.catch(Effect.scoped(command), (error) => report(error))

/**
 * A name means the running job that has it, which during a restart is the new one. If none is running, it means the
 * newest, as long as all are one owner's.
 */
const named = (jobs: ReadonlyArray<HostedJob>, name: string): ReadonlyArray<HostedJob> => {
  const all = jobs.filter(({ row }) => row.name === name)
  const running = all.filter(({ row }) => row.status === "running")
  return newestOfEachName(running.length > 0 ? running : all)
}

/** `warned` has the problems that have been reported already. */
const pick = Effect.fnUntraced(function* (
  id: string,
  { jobs, problems }: Survey,
  warned: Set<string>,
): Effect.fn.Return<HostedJob, Failure> {
  const exact = jobs.find(({ row }) => row.id === id)
  if (exact !== undefined) return exact
  yield* warnOf(problems.filter((problem) => !warned.has(problem) && warned.add(problem)))
  const candidates = named(jobs, id)
  const [first] = candidates
  if (first === undefined) return yield* new Failure({ status: 1, message: `No job has the id or name "${id}".` })
  if (candidates.length === 1) return first
  return yield* new Failure({
    status: 1,
    message: `${candidates.length} jobs have the name "${id}". Give the id of one:`,
    details: candidates.map(({ row }) => `${row.id}  ${row.host} (${row.hostPid})  ${row.command}`),
  })
})

export const findJob = (
  id: string,
  warned: Set<string> = new Set(),
): Effect.Effect<HostedJob, Failure | Unavailable, Scope.Scope> =>
  Effect.flatMap(
    survey((row) => row.id === id),
    (found) => pick(id, found, warned),
  )

export interface FoundJob extends HostedJob {
  readonly isByName: boolean
  /** What tells it from the others, if several IDs were given: its name, or else its id. */
  readonly label: string | undefined
}

/**
 * Finds all of the jobs, each once, or fails. Each has a connection of its own, because a host that is closing waits
 * for the viewer of an ended job to hang up.
 */
export const findJobs = Effect.fnUntraced(function* (
  ids: ReadonlyArray<string>,
): Effect.fn.Return<ReadonlyArray<FoundJob>, Failure | Unavailable, Scope.Scope> {
  const warned = new Set<string>()
  const found = yield* Effect.forEach(ids, (id) => findJob(id, warned), { concurrency: "unbounded" })
  const jobs = [...new Map(found.map((job) => [job.row.id, job])).values()]
  return jobs.map(({ row, host }) => {
    const isShared = jobs.some((other) => other.row !== row && other.row.name === row.name)
    const isByName = found.some((job, at) => job.row.id === row.id && ids[at] !== row.id)
    return { row, host, isByName, label: ids.length === 1 ? undefined : isShared ? row.id : (row.name ?? row.id) }
  })
})

/** Ends a job's connection, so that its host need not wait for the other jobs. */
export const hangUp = ({ host }: HostedJob): Effect.Effect<void> => Effect.sync(() => host.wire.close(wasLeft))

/** Fails if what this process prints would become output of the job. A host that has gone is left to the next call. */
export const refuseFeedback = Effect.fnUntraced(function* ({
  host,
  row: { id },
}: HostedJob): Effect.fn.Return<void, Failure> {
  if (fstatSync(1).isFile()) return
  if (yield* Effect.orElseSucceed(host.rpc.feedsBack({ id, pid: process.pid }), () => false)) {
    const why = "this command runs inside that job, or inside one that it shows. Use another terminal"
    return yield* new Failure({ status: 1, message: `The output of ${id} would feed back into itself: ${why}.` })
  }
})
