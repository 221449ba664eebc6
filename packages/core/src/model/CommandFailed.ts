import { Schema } from "effect"
import { describeEnding, Result } from "./Result.ts"

/** `Shell.string` ran the command, but cannot vouch for its output. */
export class CommandFailed extends Schema.TaggedError<CommandFailed>()("CommandFailed", {
  reason: Schema.Literals(["ExitCode", "Signaled", "Stopped", "Failed", "Truncated", "NotText"]),
  result: Result,
  message: Schema.String,
}) {}

const faultOf = (result: Result): readonly [CommandFailed["reason"], string] | undefined => {
  const reasons = {
    running: "Failed",
    exited: "ExitCode",
    signaled: "Signaled",
    stopped: "Stopped",
    failed: "Failed",
  } as const
  if (result.exitCode !== 0) return [reasons[result.status], describeEnding(result)]
  if (result.stdoutOmittedBytes > 0) {
    return ["Truncated", `wrote ${result.stdoutOmittedBytes} bytes more than limits.streamBytes allows`]
  }
  if (result.lossy && result.stdout.includes("\uFFFD")) {
    return ["NotText", "wrote bytes that are not text; set its encoding, or use run"]
  }
  return undefined
}

/** The error for a result that is anything but a whole success. */
export const commandFailure = (result: Result): CommandFailed | undefined => {
  const [reason, what] = faultOf(result) ?? []
  if (reason === undefined) return undefined
  const command = result.command.length > 200 ? `${result.command.slice(0, 200)}…` : result.command
  const stderr = result.stderr.slice(-1000).trim()
  const message = `The command "${command}" ${what}.${stderr === "" ? "" : `\n${stderr}`}`.toWellFormed()
  return new CommandFailed({ reason, result, message })
}
