// A command that the call waits for. Its input and its messages are those of OpenCode's own tool.
import { Effect, Schema } from "../../effect.ts"
import type { Job } from "../../Job.ts"
import type { Result } from "../../model/Result.ts"
import { AgentSession, type CommandRequest, Permission, ToolError, type ToolFailure } from "../host.ts"
import { describeLeftovers } from "../describe.ts"
import { ToolContext } from "../ToolContext.ts"
import { endingAdvice, takeUnread } from "./report.ts"
import { startForeground, startTerminal } from "./start.ts"
import { between, field, type Reply, showProgress, type Tool, type ToolServices } from "./tool.ts"

/** Output is cut only by the library, at the size from which it also writes a log file. */
const completed = (result: Result, timeoutMs: number): Reply => {
  const { exitCode, signal, stopReason, logPath } = result
  const truncated = result.omittedBytes > 0
  const kept = result.droppedBytes > 0 ? "head and tail" : "full output"
  const rest = logPath === undefined ? "to search all of it, use terminal_start" : `${kept} saved to ${logPath}`
  const text = [
    result.text || "(no output)",
    truncated && `[output truncated; ${rest}]`,
    stopReason === "timeout" &&
      `Command exceeded timeout of ${timeoutMs} ms. Retry with a larger timeout if the command is expected to take longer.`,
  ]
    .filter(Boolean)
    .join("\n\n")
  const notes = [
    ...(stopReason === "timeout" ? ["Timed out before completion"] : []),
    ...(stopReason === "limit" ? ["Stopped for using more memory than the user allows (maxMemory)"] : []),
    ...(signal === undefined ? [] : [`Killed by ${signal}`]),
    ...(exitCode ? [`Exited with code ${exitCode}`] : []),
    ...describeLeftovers(result),
  ]
  return { text, notes, truncated }
}

const backgrounded = Effect.fnUntraced(function* (
  job: Job,
  ...more: ReadonlyArray<string>
): Effect.fn.Return<Reply, never, ToolContext> {
  const context = yield* ToolContext
  const notice = context.settings.wakes
    ? "You will be notified when it ends, so do not poll: do other work, or end your response."
    : endingAdvice(context)
  const advice = `${notice} This id works with terminal_wait, terminal_read and terminal_stop.`
  // The reply always says "running". If the job has ended just now, its notice tells the model.
  const info = { ...(yield* job.info), status: "running" } as const
  const text = `Command moved to the background (shell ID: ${job.id}).`
  return { text, notes: [advice, ...more], job: info, truncated: false }
})

const handle = Effect.fnUntraced(function* (
  requested: CommandRequest,
): Effect.fn.Return<Reply, ToolFailure, ToolServices> {
  const { settings, controls } = yield* ToolContext
  const { mustFinish = false } = yield* AgentSession
  const launch = yield* (yield* Permission).command(requested)
  if (requested.background === true) return yield* backgrounded(yield* startTerminal(launch, { stdin: "" }))

  const stops = mustFinish || launch.onTimeout !== "background"
  const job = yield* startForeground(stops ? launch : { ...launch, timeout: 0 })
  yield* showProgress(job)
  const timeout = launch.timeout || Infinity
  const longestWait = Math.min(stops ? Infinity : timeout, settings.longestCall ?? Infinity)
  const outcome = yield* Effect.raceAllFirst([
    job.wait,
    // A leader that cannot be signalled outlives its timeout. Stopping it here turns that into an error, not a hang.
    Effect.delay(job.stop({ reason: "timeout" }), stops ? timeout : Infinity),
    Effect.as(
      Effect.sleep(stops && timeout <= longestWait ? Infinity : longestWait),
      `It was still running after ${longestWait} ms.`,
    ),
    (mustFinish ? Effect.never : controls.untilMoved(job, true)).pipe(
      Effect.andThen(Effect.ignore(job.setTimeout(undefined))),
      Effect.as("The user moved it there."),
    ),
  ])
  if (typeof outcome === "string") {
    yield* job.detachOnSuccess
    return yield* backgrounded(job, `${outcome} ${(yield* takeUnread(job)).body}`)
  }
  const { status, stopReason, error } = outcome
  if (status === "failed" || (status === "stopped" && stopReason !== "timeout" && stopReason !== "limit")) {
    return yield* new ToolError({ message: error?.message ?? "Command cancelled" })
  }
  const reply =
    launch.relay === undefined ? completed(outcome, launch.timeout) : { text: "", notes: describeLeftovers(outcome) }
  return { ...reply, job: yield* job.info }
})

export const shell: Tool<CommandRequest> = {
  name: "shell",
  description:
    "Run a shell command, and return its output when it ends. It gets no input. " +
    "For servers, watchers and prompts, use terminal_start.",
  input: Schema.Struct({
    command: Schema.String,
    workdir: Schema.optionalKey(Schema.String),
    timeout: field(between(0, 86_400_000), "Stop it after this many ms"),
    background: field(Schema.Boolean, "Return at once, with a terminal's id"),
  }),
  handle,
}
