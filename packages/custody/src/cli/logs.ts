import { Effect, Stream } from "../effect.ts"
import { Command, Flag } from "effect/cli"
import type { HostedJob } from "../remote/viewing.ts"
import { Failure, findJob, jobId, reporting } from "./findJob.ts"
import { maybe, toggle } from "./flags.ts"
import { show } from "./hostStreams.ts"

const flags = {
  id: jobId,
  follow: toggle("follow", "Go on until the job ends").pipe(Flag.withAlias("f")),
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

/** A reader that has gone ends it quietly. */
const printLog = (
  { host, row: { id } }: HostedJob,
  request: { readonly asText: boolean; readonly follow: boolean; readonly lines: number | undefined },
) => {
  const write = (data: Uint8Array): Effect.Effect<boolean, Failure> =>
    Effect.catch(Effect.as(show({ stream: "stdout", data }), true), ({ code, message }) =>
      code === "EPIPE"
        ? Effect.succeed(false)
        : Effect.fail(new Failure({ status: 2, message: `Cannot write to stdout: ${message}.` })),
    )
  return Stream.runForEachWhile(host.rpc.log({ id, ...request }), write)
}

export const logs = Command.make("logs", flags, ({ id, follow, lines, raw }) =>
  reporting(Effect.flatMap(findJob(id), (job) => printLog(job, { asText: !raw, follow, lines }))),
).pipe(
  Command.withDescription("Print a job's output as text, without escapes or redraws."),
  Command.withShortDescription("Print the output of a job of another process"),
)
