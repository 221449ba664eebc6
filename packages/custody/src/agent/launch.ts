// Helps a host to turn a command that it has allowed into a `AllowedCommand`.
import { existsSync } from "node:fs"
import { resolve } from "node:path"
import type { AllowedCommand, CommandRequest } from "./host.ts"

/**
 * For a host that has no shell of its own. Models write bash, so that is the shell. The environment, the secrets and
 * any wrapper are those of the services' layer.
 */
export const launchIn = (
  directory: string,
  { command, workdir = "", timeout = 0 }: CommandRequest,
): AllowedCommand => ({
  command,
  cwd: resolve(directory, workdir),
  shell: [process.platform === "win32" ? "bash" : existsSync("/bin/bash") ? "/bin/bash" : "/bin/sh", "-c"],
  timeout,
})

/**
 * Splits a command's variables into those that it inherits from the host and those that were set for it. `unattended`
 * then replaces the user's pager, but not one that a session or a hook has set.
 */
export const environmentOf = (
  variables: ReadonlyArray<readonly [name: string, value: string | undefined]>,
): Pick<AllowedCommand, "env" | "inheritEnv"> => {
  const given = variables.filter((variable): variable is [string, string] => variable[1] !== undefined)
  const isInherited = ([name, value]: readonly [string, string]): boolean => process.env[name] === value
  return {
    inheritEnv: given.filter(isInherited).map(([name]) => name),
    env: Object.fromEntries(given.filter((variable) => !isInherited(variable))),
  }
}
