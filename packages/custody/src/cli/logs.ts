import { Duration, Effect, Stream } from "../effect.ts"
import { Command, Flag } from "effect/cli"
import { escapeControls } from "./escape.ts"
import {
  Failure,
  findJobs,
  type FoundJob,
  hangUp,
  jobIds,
  refuseFeedback,
  report,
  reporting,
  type Trouble,
} from "./findJob.ts"
import { duration, maybe, toggle } from "./flags.ts"
import { followName } from "./followName.ts"
import { CannotWrite, LogPrinter } from "./LogPrinter.ts"

const flags = {
  ids: jobIds,
  follow: toggle("follow", "Go on until the job ends, or for a name, with each job that takes it").pipe(
    Flag.withAlias("f"),
  ),
  wait: duration("wait", "How long -f NAME waits for a host that has gone to come back (default: 10s)"),
  lines: Flag.Int("lines").pipe(
    Flag.withAlias("n"),
    Flag.withMetavar("N"),
    Flag.withDescription("Begin with the last N lines"),
    Flag.filter(
      (lines) => lines >= 0,
      () => "0 or more",
    ),
    maybe,
  ),
  raw: toggle("raw", "Print the bytes as they were logged, with their colours and other escapes"),
}

const handler = Effect.fnUntraced(function* ({
  ids,
  follow,
  wait = Duration.seconds(10),
  lines,
  raw,
}: Command.Command.Config.Infer<typeof flags>) {
  const jobs = yield* findJobs(ids)
  if (follow) yield* Effect.forEach(jobs, refuseFeedback)
  const width = Math.max(...jobs.map(({ label = "" }) => escapeControls(label).length))

  const printLog = (job: FoundJob): Effect.Effect<void, CannotWrite> => {
    const { host, row, label, isByName } = job
    const printer = new LogPrinter(label && `${escapeControls(label).padEnd(width)} | `)
    const printing: Effect.Effect<void, Trouble> =
      follow && isByName
        ? followName(job, printer, { asText: !raw, lines, wait })
        : Stream.runForEach(host.rpc.log({ id: row.id, asText: !raw, follow, lines }), (data) => printer.write(data))
    // Trouble with one job does not end the logs of the others.
    return printing.pipe(
      Effect.ensuring(hangUp(job)),
      Effect.matchEffect({
        onSuccess: () => printer.flush(),
        onFailure: (error) =>
          error instanceof CannotWrite ? Effect.fail(error) : Effect.andThen(printer.flush(), report(error, label)),
      }),
    )
  }

  // A reader that has gone ends it quietly.
  yield* Effect.catch(Effect.forEach(jobs, printLog, { concurrency: follow ? "unbounded" : 1 }), ({ code, message }) =>
    code === "EPIPE" ? Effect.void : new Failure({ status: 2, message: `Cannot write to stdout: ${message}.` }),
  )
})

export const logs = Command.make("logs", flags, (options) => reporting(handler(options))).pipe(
  Command.withDescription("Print the output of jobs as text, without escapes or redraws."),
  Command.withShortDescription("Print the output of jobs of other processes"),
)
