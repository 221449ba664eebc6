// How pi would run a command: its shell, its prefix and its environment.
import type { Launch } from "../../agent/src/index.ts"
import type { BashInput, Exec, Library, Pi, Tool } from "./host.ts"

export interface Launcher {
  /** Gives pi's own `bash` tool, which runs its commands through `exec`. */
  readonly bash: (exec?: Exec) => Tool<BashInput>
  /** Turns what `exec` was given into a launch without a timeout. It throws if the chosen shell is missing. */
  readonly launchOf: (command: string, cwd: string, env: NodeJS.ProcessEnv) => Launch
}

export const makeLauncher = (pi: Pi, library: Library, directory: string): Launcher => {
  const settings = library.SettingsManager.inMemory(pi.getSettings())
  const commandPrefix = settings.getShellCommandPrefix()
  return {
    bash: (exec) =>
      library.createBashToolDefinition(directory, { commandPrefix, ...(exec && { operations: { exec } }) }),
    launchOf: (command, cwd, env) => {
      const variables = Object.entries(env).filter((entry): entry is [string, string] => entry[1] !== undefined)
      const isInherited = ([name, value]: [string, string]): boolean => process.env[name] === value
      return {
        command,
        cwd,
        timeout: 0,
        shell: [library.getShellConfig(settings.getShellPath()).shell, "-c"],
        // `unattended` replaces a pager or an editor only if it is inherited.
        inheritEnv: variables.filter(isInherited).map(([name]) => name),
        env: Object.fromEntries(variables.filter((variable) => !isInherited(variable))),
      }
    },
  }
}
