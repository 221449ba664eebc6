import { Schema } from "effect"
import { describeEnding, Result } from "./Result.ts"

/** `Shell.string`, `lines` or `stream` ran the command, but cannot vouch for its output. */
export class CommandFailed extends Schema.TaggedError<CommandFailed>()("CommandFailed", {
  reason: Schema.Literals(["ExitCode", "Signaled", "Stopped", "Failed", "Truncated", "NotText"]),
  result: Result,
  message: Schema.String,
}) {}

const faultOf = (result: Result, isStreamed: boolean): readonly [CommandFailed["reason"], string] | undefined => {
  const reasons = {
    running: "Failed",
    exited: "ExitCode",
    signaled: "Signaled",
    stopped: "Stopped",
    failed: "Failed",
  } as const
  const { exitCode, signal, stages = [] } = result
  const stage = stages.findLastIndex((stage) => stage.exitCode === exitCode && stage.signal === signal) + 1
  if (exitCode !== 0) return [reasons[result.status], describeEnding(result) + (stage > 0 ? ` in stage ${stage}` : "")]
  if (isStreamed) return undefined
  if (result.stdoutOmittedBytes > 0) {
    return ["Truncated", `wrote ${result.stdoutOmittedBytes} bytes more than limits.streamBytes allows`]
  }
  if (result.lossy && result.stdout.includes("\uFFFD")) {
    return ["NotText", "wrote bytes that are not text; set its encoding, or use run"]
  }
  return undefined
}

/** The end of the output. Where stdout has pushed the last of stderr out of that, the end of stderr goes first. */
const tailOf = ({ text, stderr }: Result): string => {
  const [last, lastErrors] = [text.slice(-1000).trim(), stderr.slice(-1000).trim()]
  const isShown = last.includes(lastErrors.slice(lastErrors.lastIndexOf("\n") + 1))
  return isShown ? last : `${lastErrors}\n…\n${last.slice(-500)}`
}

/** The error for a result that is anything but a whole success. A streamed stdout was whole, whatever the result kept. */
export const commandFailure = (result: Result, isStreamed: boolean = false): CommandFailed | undefined => {
  const [reason, what] = faultOf(result, isStreamed) ?? []
  if (reason === undefined) return undefined
  const command = result.command.length > 200 ? `${result.command.slice(0, 200)}…` : result.command
  const tail = result.exitCode === 0 ? result.stderr.slice(-1000).trim() : tailOf(result)
  const message = `The command "${command}" ${what}.${tail === "" ? "" : `\n${tail}`}`.toWellFormed()
  return new CommandFailed({ reason, result, message })
}
