// What `logs`, `attach` and `stop` share: finding the job that an ID names and reporting a failure.
import { Data, Effect, type Scope } from "../effect.ts"
import { Argument } from "effect/cli"
import type { Unavailable } from "../model/errors.ts"
import { type HostedJob, survey } from "../remote/viewing.ts"
import { isNoAnswer } from "../remote/wire/Peer.ts"
import { exitWith, warn } from "./exit.ts"
import { escapeControls } from "./escape.ts"

export const jobId = Argument.String("ID").pipe(
  Argument.withDescription("A job's id or name, as `custody ps` shows them"),
)

/** The status is 1 if the ID does not name one job that can do what is asked, and 2 for any other trouble. */
export class Failure extends Data.TaggedError("Failure")<{
  readonly status: 1 | 2
  readonly message: string
  readonly details?: ReadonlyArray<string>
}> {}

export const warnOf = (problems: ReadonlyArray<string>): Effect.Effect<void> =>
  Effect.forEach(problems, (problem) => warn(escapeControls(problem)), { discard: true })

/** Runs a command, and reports its failure. */
export const reporting = <R>(
  command: Effect.Effect<void, { readonly _tag: string; readonly message: string }, R>,
): Effect.Effect<void, never, Exclude<R, Scope.Scope>> =>
  Effect.catch(Effect.scoped(command), (error) => {
    if (isNoAnswer(error)) return Effect.andThen(warnOf([`The job's host ${error.reason.message}.`]), exitWith(2))
    const { status, details = [] } = error instanceof Failure ? error : { status: error._tag === "JobNotFound" ? 1 : 2 }
    return Effect.andThen(warn([error.message, ...details].map(escapeControls).join("\n  ")), exitWith(status))
  })

/** A name means the running job that has it. If none is running, it means the newest, as long as all are one owner's. */
const named = (jobs: ReadonlyArray<HostedJob>, name: string): ReadonlyArray<HostedJob> => {
  const all = jobs.filter(({ row }) => row.name === name)
  const running = all.filter(({ row }) => row.status === "running")
  const newest = new Map(all.map((job) => [JSON.stringify([job.row.hostPid, job.row.host, job.row.owner]), job]))
  return running.length > 0 ? running : [...newest.values()]
}

export const findJob = Effect.fnUntraced(function* (
  id: string,
): Effect.fn.Return<HostedJob, Failure | Unavailable, Scope.Scope> {
  const { jobs, problems } = yield* survey(id)
  const exact = jobs.find(({ row }) => row.id === id)
  if (exact !== undefined) return exact
  yield* warnOf(problems)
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
