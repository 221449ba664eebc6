// A command that the call waits for. Its messages are those of OpenCode's own tool.
import { Effect, identity, Schema } from "../../effect.ts"
import type { Job } from "../../Job.ts"
import type { Result } from "../../model/Result.ts"
import { AgentSession, type CommandRequest, ToolError, type ToolFailure } from "../host.ts"
import { describeLeftovers, shorten } from "../describe.ts"
import { takeNotice } from "../notices.ts"
import { endingFacts, type Reply, wholeTextOf } from "../Reply.ts"
import { ToolContext } from "../ToolContext.ts"
import { endingAdvice, takeUnread } from "./report.ts"
import { inSession, type SessionTurn } from "./session.ts"
import { allow, startForeground, startTerminal } from "./start.ts"
import { between, field, showProgress, surroundings, type Tool, type ToolServices } from "./tool.ts"

const headingOf = ({ id, text, omittedBytes, logPath }: Result): string | undefined => {
  if (omittedBytes === 0) return text === "" ? "(no output)" : undefined
  return `Output (cut; terminal_read can search all of it as ${id}${logPath === undefined ? "" : `; log: ${logPath}`}):`
}

/** Output that fits in a result is given whole. Longer output is cut as a terminal's is. */
const completed = (result: Result, timeoutMs: number): Reply => {
  const { id, text, exitCode, signal, stopReason } = result
  const truncated = result.omittedBytes > 0
  return {
    heading: headingOf(result),
    output: truncated ? shorten(text) : text,
    footer:
      stopReason === "timeout"
        ? `Command exceeded timeout of ${timeoutMs} ms. Retry with a larger timeout if the command is expected to take longer.`
        : undefined,
    notes: [
      ...(stopReason === "timeout" ? ["Timed out before completion"] : []),
      ...(stopReason === "limit" ? ["Stopped for using more memory than the user allows (maxMemory)"] : []),
      ...(signal === undefined ? [] : [`Killed by ${signal}`]),
      ...(exitCode ? [`Exited with code ${exitCode}`] : []),
      ...describeLeftovers(result),
    ],
    facts: { id: truncated ? id : undefined, ...endingFacts(result) },
    truncated,
  }
}

const backgrounded = Effect.fnUntraced(function* (job: Job): Effect.fn.Return<Reply, never, ToolContext> {
  const context = yield* ToolContext
  const notice = context.settings.wakes
    ? "You will be notified when it ends, so do not poll: do other work, or end your response."
    : endingAdvice(context)
  const advice = `${notice} This id works with terminal_wait, terminal_read and terminal_stop.`
  // The reply always says "running". If the job has ended just now, its notice tells the model.
  const info = { ...(yield* job.info), status: "running" } as const
  const heading = `Command moved to the background (shell ID: ${job.id}).`
  return { heading, notes: [advice], facts: { id: job.id, status: info.status }, job: info, truncated: false }
})

/** The list of terminals remembers only so many that have ended, so commands must not take all of its places. */
const mostKept = 32

/** Makes an ended command a terminal, if the model has been given its id. The reply tells of its ending. */
const keepIfKnown = Effect.fnUntraced(function* (
  job: Job,
  result: Result,
): Effect.fn.Return<void, ToolFailure, AgentSession | ToolContext> {
  const { states, terminals, keptCommands } = yield* ToolContext
  if (result.omittedBytes > 0) states.positionOf(result, (yield* AgentSession).id).shown = result.cursor
  if (!states.has(job.id)) return
  yield* Effect.andThen(job.detachOnSuccess, takeNotice(job.id))
  keptCommands.push(job.id)
  for (const oldest of keptCommands.splice(0, keptCommands.length - mostKept))
    yield* Effect.ignore(terminals.remove(oldest))
})

const inForeground = Effect.fnUntraced(function* (
  requested: CommandRequest,
  turn: SessionTurn | undefined,
): Effect.fn.Return<Reply, ToolFailure, ToolServices> {
  const { settings, controls } = yield* ToolContext
  const { mustFinish = false } = yield* AgentSession
  const launch = yield* allow(requested, turn)
  const stops = mustFinish || launch.onTimeout !== "background"
  const { job, outcome } = yield* startForeground(requested, stops ? launch : { ...launch, timeout: 0 }, turn)
  yield* showProgress(job)
  const timeout = launch.timeout || Infinity
  const longestWait = Math.min(stops ? Infinity : timeout, settings.longestCall ?? Infinity)
  const result = yield* Effect.raceAllFirst([
    outcome,
    // A leader that cannot be signalled outlives its timeout. Stopping it here turns that into an error, not a hang.
    Effect.delay(Effect.andThen(job.stop({ reason: "timeout" }), Effect.never), stops ? timeout : Infinity),
    Effect.as(
      Effect.sleep(stops && timeout <= longestWait ? Infinity : longestWait),
      `It was still running after ${longestWait} ms.`,
    ),
    (mustFinish ? Effect.never : controls.untilMoved(job, true)).pipe(
      Effect.andThen(Effect.ignore(job.setTimeout(undefined))),
      Effect.as("The user moved it there."),
    ),
  ])
  if (typeof result === "string") {
    yield* job.detachOnSuccess
    const { heading, output, truncated } = yield* takeUnread(job)
    const moved = yield* backgrounded(job)
    const reply = { ...moved, heading: `${wholeTextOf(moved)}\n${result} ${heading}`, output, truncated, notes: [] }
    return turn?.tell(reply) ?? reply
  }
  yield* keepIfKnown(job, result)
  const { status, stopReason, error } = result
  if (status === "failed" || (status === "stopped" && stopReason !== "timeout" && stopReason !== "limit")) {
    return yield* new ToolError({ message: error?.message ?? "Command cancelled" })
  }
  const isRelayed = launch.relay !== undefined && result.omittedBytes === 0
  const reply = {
    ...(isRelayed ? { notes: describeLeftovers(result) } : completed(result, launch.timeout)),
    job: yield* job.info,
  }
  return turn?.tell(reply, result) ?? reply
})

export const shell: Tool<CommandRequest> = {
  name: "shell",
  description: ({ longestCall }) =>
    "Run a bash command with no input, and return its output. " +
    (longestCall === undefined ? "" : `After ${longestCall} ms it goes on as a terminal. `) +
    "For servers, watchers and prompts, use terminal_start.",
  input: Schema.Struct({
    command: Schema.String,
    workdir: Schema.optionalKey(Schema.String),
    timeout: field(between(0, 86_400_000), "Stop it after this many ms"),
    background: field(Schema.Boolean, "Return at once, with a terminal's id"),
    session: field(surroundings.session.schema, "A name. Commands with one name share cd, variables and venvs"),
    env: surroundings.env,
  }),
  handle: (requested) =>
    requested.background === true
      ? startTerminal(requested, { stdin: "" }, backgrounded)
      : inSession(requested, (turn) => (turn?.hurry ?? identity)(inForeground(requested, turn))),
}
