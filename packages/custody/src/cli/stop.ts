import { Effect, Schema } from "../effect.ts"
import { Command } from "effect/cli"
import { describeEnding, JobInfo } from "../model/Result.ts"
import { findJob, jobId, reporting } from "./findJob.ts"
import { duration, json, signal } from "./flags.ts"
import { print } from "./hostStreams.ts"
import { escapedJson, escapeControls } from "./escape.ts"

const flags = {
  id: jobId,
  grace: duration("grace", "How long it has before SIGKILL (default: the job's own)"),
  stopSignal: signal("stop-signal", "What it gets first (default: the job's own)"),
  json,
}

export const stop = Command.make("stop", flags, ({ id, grace, stopSignal, json }) =>
  Effect.gen(function* () {
    const { host, row } = yield* findJob(id)
    const info = yield* host.rpc.stop({ id: row.id, options: { grace, stopSignal } })
    yield* print(
      json
        ? escapedJson(Schema.encodeSync(Schema.toCodecJson(JobInfo))(info))
        : escapeControls(`${info.id} ${describeEnding(info)}.`),
    )
  }).pipe(reporting),
).pipe(
  Command.withDescription("Stop a job's whole tree, and wait for that. Its owner is told, as of any other ending."),
  Command.withShortDescription("Stop a job of another process"),
)
