// The host's `shell` tool, under custody. Its input, its messages and the shape of its result are the host's.
import { Effect } from "effect"
import type { Result } from "effect-custody"
import type { ShellInput, ToolResult } from "../host.ts"
import { ToolError } from "../ToolError.ts"
import { aftermathOf } from "../wording.ts"
import { startForeground, startTerminal } from "./start.ts"
import { type Handler, showProgress } from "./tool.ts"

const contentOf = (texts: ReadonlyArray<string>): ToolResult["content"] => texts.map((text) => ({ type: "text", text }))

/** The host keeps this many lines of a command's output. */
const mostLines = 2000

const clipLines = (text: string): string => {
  const lines = text.split(/(?<=\n)/)
  if (lines.length <= mostLines) return text
  return [...lines.slice(0, mostLines / 4), "[... lines omitted ...]\n", ...lines.slice(-mostLines * 0.75)].join("")
}

const completed = (result: Result, timeoutMs: number): ToolResult => {
  const { exitCode, signal, stopReason, logPath } = result
  const text = clipLines(result.text)
  const truncated = result.omittedBytes > 0 || text !== result.text
  const timeout = stopReason === "timeout"
  const kept = result.droppedBytes > 0 ? "head and tail" : "full output"
  const output = [
    text || "(no output)",
    truncated && logPath !== undefined && `[output truncated; ${kept} saved to ${logPath}]`,
    timeout &&
      `Command exceeded timeout of ${timeoutMs} ms. Retry with a larger timeout if the command is expected to take longer.`,
  ]
    .filter(Boolean)
    .join("\n\n")
  const notices = [
    ...(timeout ? ["Timed out before completion"] : []),
    ...(signal === undefined ? [] : [`Killed by ${signal}`]),
    ...(exitCode ? [`Exited with code ${exitCode}`] : []),
    ...aftermathOf(result),
  ]
  const metadata = {
    status: "completed",
    truncated,
    ...(exitCode !== undefined && { exit: exitCode }),
    ...(signal !== undefined && { signal }),
    ...(timeout && { timeout }),
  }
  return { content: contentOf([output, ...notices]), output: { ...metadata, output }, metadata }
}

/** The metadata has no `shellID`: given one, the host's UI would hide the text and look in its own table of shells. */
const backgrounded = (id: string): ToolResult => {
  const output = `Command moved to the background (shell ID: ${id}).`
  const advice =
    "You will be notified when it ends, so do not poll: do other work, or end your response. " +
    "This id works with terminal_wait, terminal_read and terminal_stop."
  const state = { status: "running", truncated: false }
  return {
    content: contentOf([output, advice]),
    output: { ...state, output, shellID: id },
    metadata: { ...state, terminal: id },
  }
}

export const shell: Handler<ShellInput> = Effect.fnUntraced(function* (input, context) {
  const approved = yield* context.gate.command(input, context.call)
  if (input.background === true) return backgrounded((yield* startTerminal(approved, { stdin: "" }, context)).id)

  const job = yield* startForeground(approved, context)
  yield* showProgress(job, context.call)
  // A leader that cannot be signalled outlives its timeout. Stopping it here turns that into an error, not a hang.
  const overdue =
    approved.timeout === 0
      ? Effect.never
      : Effect.andThen(Effect.sleep(approved.timeout), job.stop({ reason: "timeout" }))
  const result = yield* Effect.raceFirst(job.wait, overdue)
  if (result.status === "failed" || (result.status === "stopped" && result.stopReason !== "timeout")) {
    return yield* new ToolError({ message: result.error?.message ?? "Command cancelled" })
  }
  return completed(result, approved.timeout)
})
