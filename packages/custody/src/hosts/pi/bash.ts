// The `bash` tool under custody. pi's own tool still formats, cuts and draws the result, and we run the command.
import { Effect } from "../../effect.ts"
import { statusForSignal } from "../../model/signals.ts"
import type { AllowedCommand } from "../../agent/host.ts"
import { invalidArguments, unknownFields } from "../../agent/input.ts"
import { shell } from "../../agent/tools/shell.ts"
import type { SessionRuntime } from "./SessionRuntime.ts"
import type { BashInput, Exec, PiTool } from "./host.ts"
import type { Launcher } from "./launch.ts"

/** The longest timeout that pi takes, in seconds. */
const longest = (2 ** 31 - 1) / 1000

const millisOf = (seconds: number | undefined): number => {
  if (seconds === undefined) return 0
  if (seconds > 0 && seconds <= longest) return Math.ceil(seconds * 1000)
  throw new Error(`Invalid timeout: give more than 0 and at most ${longest} seconds, or leave it out.`)
}

export const bashInCustody = (custody: SessionRuntime, { bash, launchOf }: Launcher): PiTool<BashInput> => ({
  ...bash(),
  // pi would ignore a field such as `cwd`, and run the command in the wrong folder.
  prepareArguments: (input) => {
    const unknown = unknownFields({ ...bash().parameters }, input)
    if (unknown.length > 0) throw invalidArguments("bash", unknown)
    return input
  },
  execute: async (id, input, signal, onUpdate, context) => {
    const notes: Array<string> = []
    const exec: Exec = async (command, cwd, { onData, timeout, env }) => {
      const launch: AllowedCommand = {
        ...launchOf(command, cwd, env),
        timeout: millisOf(timeout),
        relay: (output) => onData(Buffer.from(output)),
      }
      // The guards have seen this call before pi made it, and it types nothing.
      const permission = { command: () => Effect.succeed(launch), input: () => Effect.die("bash types nothing") }
      const reply = await custody.call(shell, { command }, { signal, permission, progress: () => Effect.void })
      notes.push(...(reply.notes ?? []))
      if (reply.job?.stopReason === "timeout") throw new Error(`timeout:${timeout}`)
      const { exitCode, signal: endedBy } = reply.job ?? {}
      return { exitCode: exitCode ?? (endedBy === undefined ? null : statusForSignal(endedBy)) }
    }
    const result = await bash(exec)
      .execute(id, input, signal, onUpdate, context)
      .catch(({ message }: Error) => Promise.reject(new Error([message, ...notes].join("\n"))))
    return { ...result, content: [...result.content, ...notes.map((text) => ({ type: "text", text }) as const)] }
  },
})
