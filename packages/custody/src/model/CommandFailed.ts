import { isUtf8 } from "node:buffer"
import { Effect, Schema } from "../effect.ts"
import { leaveUnprinted } from "./errors.ts"
import { shownOf } from "./guarded.ts"
import { describeEnding, type Exited, Result } from "./Result.ts"

/** `Shell.exec`, `string`, `lines` or `stream` ran the command, but it failed or its output is not whole. */
export class CommandFailed extends Schema.TaggedError<CommandFailed>()("CommandFailed", {
  reason: Schema.Literals(["ExitCode", "Signaled", "Stopped", "Failed", "Truncated", "NotText", "CutOff", "Callback"]),
  result: Result,
  message: Schema.String,
}) {}

export const cutOffCure = "Wait for that process, redirect its output, or raise linger"

/** How the caller has read the output. */
interface Reading {
  /** A streamed stdout was whole, whatever the result kept. A result itself refuses to give a stream that is capped. */
  readonly gives: "result" | "string" | "lines" | "stream"
  /** The first failure of `onOutput`, `onLine` or `echo`. */
  readonly callbackFailure: string | undefined
}

const faultOf = (result: Result, reading: Reading): readonly [CommandFailed["reason"], string] | undefined => {
  const reasons = {
    exited: "ExitCode",
    signaled: "Signaled",
    stopped: "Stopped",
    failed: "Failed",
  } as const
  const { exitCode, signal, stages = [] } = result
  const stage = stages.findLastIndex((stage) => stage.exitCode === exitCode && stage.signal === signal) + 1
  if (exitCode !== 0) return [reasons[result.status], describeEnding(result) + (stage > 0 ? ` in stage ${stage}` : "")]
  if (reading.callbackFailure !== undefined) return ["Callback", `ran, but ${reading.callbackFailure}`]
  if (reading.gives === "lines" || reading.gives === "stream") return undefined
  const cut = result.cutOff?.find((stream) => stream === "stdout" || reading.gives === "result")
  if (cut !== undefined)
    return ["CutOff", `left a process that was ended before it had finished with its ${cut}. ${cutOffCure}`]
  if (reading.gives === "result") return undefined
  if (result.stdoutOmittedBytes > 0) {
    return ["Truncated", `wrote ${result.stdoutOmittedBytes} bytes more than maxBuffer allows. Raise it, or use stream`]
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

/** Fails for a result that is anything but a whole success. */
export const wholeSuccess = (result: Result, reading: Reading): Effect.Effect<Exited, CommandFailed> => {
  const [reason = "Failed", what] = faultOf(result, reading) ?? []
  if (what === undefined && result.status === "exited") return Effect.succeed(result)
  const command = result.command.length > 200 ? `${result.command.slice(0, 200)}…` : result.command
  const masked = shownOf(result, "stderr")?.subarray(-4000)
  const lastErrors = (masked === undefined ? result.stderr : Buffer.from(masked).toString()).slice(-1000).trim()
  const tail = result.exitCode === 0 ? lastErrors : tailOf(result.text, lastErrors)
  const message = `The command "${command}" ${what}.${tail === "" ? "" : `\n${tail}`}`.toWellFormed()
  return leaveUnprinted("result", new CommandFailed({ reason, result, message }))
}
