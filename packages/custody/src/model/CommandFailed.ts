import { isUtf8 } from "node:buffer"
import { Schema } from "../effect.ts"
import { shownOf } from "./guarded.ts"
import { describeEnding, Result } from "./Result.ts"

/** `Shell.string`, `lines` or `stream` ran the command, but cannot vouch for its output. */
export class CommandFailed extends Schema.TaggedError<CommandFailed>()("CommandFailed", {
  reason: Schema.Literals(["ExitCode", "Signaled", "Stopped", "Failed", "Truncated", "NotText", "CutOff", "Callback"]),
  result: Result,
  message: Schema.String,
}) {}

export const cutOffCure = "Wait for that process, redirect its output, or raise linger"

/** How the caller has read the output. */
interface Reading {
  /** A streamed stdout was whole, whatever the result kept. */
  readonly isStreamed: boolean
  /** The first failure of `onOutput` or `onLine`. */
  readonly callbackFailure: string | undefined
}

const faultOf = (result: Result, reading: Reading): readonly [CommandFailed["reason"], string] | undefined => {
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
  if (reading.callbackFailure !== undefined) return ["Callback", `ran, but ${reading.callbackFailure}`]
  if (reading.isStreamed) return undefined
  if (result.stdoutOmittedBytes > 0) {
    return ["Truncated", `wrote ${result.stdoutOmittedBytes} bytes more than maxBuffer allows. Raise it, or use stream`]
  }
  if (result.cutOff?.includes("stdout")) {
    return ["CutOff", `left a process that was ended before it had finished with its stdout. ${cutOffCure}`]
  }
  // In output that was transcoded, U+FFFD stands for the bytes that were not text.
  const { stdoutBytes, lossy, stdout } = result
  const isText = !lossy || (stdoutBytes === undefined ? !stdout.includes("\uFFFD") : isUtf8(stdoutBytes))
  return isText ? undefined : ["NotText", "wrote bytes that are not text; set its encoding, or use run"]
}

/** The end of the output. Where stdout has pushed the last of stderr out of that, the end of stderr goes first. */
const tailOf = (text: string, lastErrors: string): string => {
  const last = text.slice(-1000).trim()
  const isShown = last.includes(lastErrors.slice(lastErrors.lastIndexOf("\n") + 1))
  return isShown ? last : `${lastErrors}\n…\n${last.slice(-500)}`
}

/** The error for a result that is anything but a whole success. */
export const commandFailure = (result: Result, reading: Reading): CommandFailed | undefined => {
  const [reason, what] = faultOf(result, reading) ?? []
  if (reason === undefined) return undefined
  const command = result.command.length > 200 ? `${result.command.slice(0, 200)}…` : result.command
  const masked = shownOf(result, "stderr")?.subarray(-4000)
  const lastErrors = (masked === undefined ? result.stderr : Buffer.from(masked).toString()).slice(-1000).trim()
  const tail = result.exitCode === 0 ? lastErrors : tailOf(result.text, lastErrors)
  const message = `The command "${command}" ${what}.${tail === "" ? "" : `\n${tail}`}`.toWellFormed()
  return new CommandFailed({ reason, result, message })
}
