// `custody logs -f NAME`. A host sends the logs of its own jobs in turn, and this looks for the host again once it has gone.
import { Duration, Effect, Stream } from "../effect.ts"
import { describeEnding, type JobInfo } from "../model/Result.ts"
import { type HostedJob, survey } from "../remote/viewing.ts"
import type { Followed, HostedJobInfo } from "../remote/wire/viewerCalls.ts"
import { Failure, hangUp, type Trouble, warnOf } from "./findJob.ts"
import type { CannotWrite, LogPrinter } from "./LogPrinter.ts"

interface Request {
  readonly asText: boolean
  readonly lines: number | undefined
  /** How long a host that has gone may take to come back with a job of the name. */
  readonly wait: Duration.Duration
}

const searchEvery = "100 millis"

export const followName = Effect.fnUntraced(function* (
  first: HostedJob,
  printer: LogPrinter,
  { asText, lines, wait }: Request,
): Effect.fn.Return<void, Trouble> {
  const { name, owner, host } = first.row
  let last: JobInfo = first.row
  let hasSeenEnd = false
  let deadline = 0

  const note = (message: string): Effect.Effect<void, CannotWrite> =>
    Effect.andThen(asText ? printer.endLine() : printer.flush(), warnOf([message]))

  const onEvent = Effect.fnUntraced(function* (event: Followed): Effect.fn.Return<void, CannotWrite> {
    if (event._tag === "Output") return yield* printer.write(event.data)
    last = event.info
    hasSeenEnd = event._tag === "Ended"
    if (event._tag === "Ended")
      return yield* note(`${last.id} ${describeEnding(last)}. Waiting for the next job named "${name}".`)
    if (event.skipped > 0) yield* note(`Skipped ${event.skipped} of the jobs named "${name}", to catch up.`)
    if (last.id !== first.row.id) yield* note(`"${name}" is now ${last.id}.`)
  })

  const untilHostGoes = Effect.fnUntraced(function* (job: HostedJob): Effect.fn.Return<void, Trouble> {
    last = job.row
    hasSeenEnd = false
    const events = job.host.rpc.followName({ id: last.id, asText, lines: job === first ? lines : undefined })
    const how = yield* Stream.runForEach(events, onEvent).pipe(
      Effect.as("has gone"),
      Effect.catchTags({
        JobNotFound: () => Effect.succeed("has forgotten it"),
        RpcClientError: ({ reason }) => Effect.succeed(`has gone: it ${reason.message}`),
      }),
      Effect.ensuring(hangUp(job)),
    )
    yield* note(`The host of "${name}" ${how}. Waiting up to ${Duration.toSeconds(wait)} s for it to come back.`)
    deadline = performance.now() + Duration.toMillis(wait)
  })

  /** A host that is started again has another pid, so it is known by its name. */
  const isLater = (row: HostedJobInfo): boolean =>
    row.name === name && row.owner === owner && row.host === host && row.startedAt > last.startedAt

  const search = Effect.gen(function* () {
    const next = (yield* survey(isLater)).jobs.find(({ row }) => isLater(row))
    yield* next === undefined ? Effect.sleep(searchEvery) : untilHostGoes(next)
  }).pipe(Effect.scoped)

  yield* untilHostGoes(first)
  while (performance.now() < deadline) yield* search
  if (hasSeenEnd) return yield* note(`The host of "${name}" did not come back.`)
  return yield* new Failure({
    status: 2,
    message: `The host of "${name}" did not come back, or say how ${last.id} ended.`,
  })
})
