// The `bash` tool under custody. pi's own tool still draws the result, and formats one that is not too long. We run the command.
import { Effect, Struct } from "../../effect.ts"
import { statusForSignal } from "../../model/signals.ts"
import type { AllowedCommand } from "../../agent/host.ts"
import { invalidArguments, unknownFields } from "../../agent/input.ts"
import { type Reply, textOf } from "../../agent/Reply.ts"
import { understand } from "../../agent/understand.ts"
import { shell } from "../../agent/tools/shell.ts"
import { environmentOf } from "../../agent/launch.ts"
import { withFlags } from "../../command/shells.ts"
import type { SessionRuntime } from "./SessionRuntime.ts"
import type { BashInput, Exec, Pi, PiLibrary, PiTool } from "./host.ts"

export interface Launcher {
  /** Gives pi's own `bash` tool, which runs its commands through `exec`. */
  readonly bash: (exec?: Exec) => PiTool<BashInput>
  /** Turns what `exec` was given into a launch without a timeout. It throws if the chosen shell is missing. */
  readonly launchOf: (command: string, cwd: string, env: NodeJS.ProcessEnv) => AllowedCommand
}

export const makeLauncher = (pi: Pi, library: PiLibrary, directory: string): Launcher => {
  const settings = library.SettingsManager.inMemory(pi.getSettings())
  const commandPrefix = settings.getShellCommandPrefix()
  return {
    bash: (exec) =>
      library.createBashToolDefinition(directory, { commandPrefix, ...(exec && { operations: { exec } }) }),
    launchOf: (command, cwd, env) => ({
      command,
      cwd,
      timeout: 0,
      shell: withFlags(library.getShellConfig(settings.getShellPath()).shell),
      ...environmentOf(Object.entries(env)),
    }),
  }
}

/** The longest timeout that pi takes, in seconds. */
const longest = (2 ** 31 - 1) / 1000

const millisOf = (seconds: number | undefined): number => {
  if (seconds === undefined) return 0
  if (seconds > 0 && seconds <= longest) return Math.ceil(seconds * 1000)
  throw new Error(`Invalid timeout: give more than 0 and at most ${longest} seconds, or leave it out.`)
}

export const bashInCustody = (custody: SessionRuntime, { bash, launchOf }: Launcher): PiTool<BashInput> => ({
  ...bash(),
  description: `${bash().description} Of output over 50KB you get only both ends, and an id for terminal_read to search.`,
  // pi would ignore a field such as `cwd`, and run the command in the wrong folder.
  prepareArguments: (given) => {
    const schema = { ...bash().parameters }
    const input = understand(schema, given)
    const unknown = unknownFields(schema, input)
    if (unknown.length > 0) throw invalidArguments("bash", unknown)
    return input
  },
  execute: async (id, input, signal, onUpdate, context) => {
    let reply: Reply = {}
    const exec: Exec = async (command, cwd, { onData, timeout, env }) => {
      const launch: AllowedCommand = {
        ...launchOf(command, cwd, env),
        timeout: millisOf(timeout),
        relay: (output) => onData(Buffer.from(output)),
      }
      // The guards have seen this call before pi made it, and it types nothing.
      const permission = { command: () => Effect.succeed(launch), input: () => Effect.die("bash types nothing") }
      reply = await custody.call(shell, { command }, { signal, permission, progress: () => Effect.void })
      if (reply.job?.stopReason === "timeout") throw new Error(`timeout:${timeout}`)
      const { exitCode, signal: endedBy } = reply.job ?? {}
      return { exitCode: exitCode ?? (endedBy === undefined ? null : statusForSignal(endedBy)) }
    }
    const withReply = (own: ReadonlyArray<string>): ReadonlyArray<string> => [
      ...(reply.truncated === true ? [textOf(reply)] : own),
      ...(reply.notes ?? []),
    ]
    const result = await bash(exec)
      .execute(id, input, signal, onUpdate, context)
      .catch(({ message }: Error) => Promise.reject(new Error(withReply([message]).join("\n"))))
    const content = withReply(result.content.map(({ text }) => text)).map((text) => ({ type: "text", text }) as const)
    if (reply.truncated !== true) return { ...result, content }
    // pi has still saved the whole output, but its account of the cut no longer fits.
    return { ...result, content, details: Struct.omit(Object(result.details), ["truncation"]) }
  },
})
