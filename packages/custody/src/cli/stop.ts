// `custody stop` and `custody restart`, which have the same flags and act on several jobs at once.
import { Command } from "effect/cli"
import { Effect, Option, Schema } from "../effect.ts"
import { describeEnding, JobInfo } from "../model/Result.ts"
import type { StopOptions } from "../model/controls.ts"
import type { HostedJob } from "../remote/viewing.ts"
import { escapedJson, escapeControls } from "./escape.ts"
import { findJobs, hangUp, jobIds, report, reporting, type Trouble } from "./findJob.ts"
import { duration, json, signal } from "./flags.ts"
import { print } from "./hostStreams.ts"

const stopFlags = {
  ids: jobIds,
  grace: duration("grace", "How long it has before SIGKILL (default: the job's own)"),
  stopSignal: signal("stop-signal", "What it gets first (default: the job's own)"),
  json,
}

const encode = Schema.encodeSync(Schema.toCodecJson(JobInfo))

/** Makes a command's handler. It acts on no job unless it finds all, and a failure with one does not hold up the others. */
const onEachJob =
  (
    act: (job: HostedJob, options: StopOptions) => Effect.Effect<JobInfo, Trouble>,
    describe: (info: JobInfo, job: HostedJob) => string,
  ) =>
  ({ ids, json, ...options }: Command.Command.Config.Infer<typeof stopFlags>): Effect.Effect<void> =>
    Effect.gen(function* () {
      const outcomes = yield* Effect.forEach(
        yield* findJobs(ids),
        (job) =>
          act(job, options).pipe(
            Effect.ensuring(hangUp(job)),
            Effect.tap((info) => (json ? Effect.void : print(escapeControls(describe(info, job))))),
            Effect.tapError((error) => report(error, job.label)),
            Effect.option,
          ),
        { concurrency: "unbounded" },
      )
      const infos = outcomes.flatMap(Option.toArray).map((info) => encode(info))
      const result = ids.length > 1 ? infos : infos[0]
      if (json && result !== undefined) yield* print(escapedJson(result))
    }).pipe(reporting)

const stopEach = onEachJob(
  ({ host, row }, options) => host.rpc.stop({ id: row.id, options }),
  (info) => `${info.id} ${describeEnding(info)}.`,
)

export const stop = Command.make("stop", stopFlags, stopEach).pipe(
  Command.withDescription("Stop each job's whole tree, and wait for that. Its owner is told, as of any other ending."),
  Command.withShortDescription("Stop jobs of other processes"),
)

const restartEach = onEachJob(
  ({ host, row }, options) => host.rpc.restart({ id: row.id, options }),
  (info, { row }) => `${row.name ?? row.id} was restarted as ${info.id}, which ${describeEnding(info)}.`,
)

export const restart = Command.make("restart", stopFlags, restartEach).pipe(
  Command.withDescription("Stop each job, start its command again for the same owner, and wait until that is ready."),
  Command.withShortDescription("Restart jobs of other processes"),
)
