// Helps a host to turn a command that it has allowed into a `AllowedCommand`.
import { resolve } from "node:path"
import { Effect } from "../effect.ts"
import { shellPrefix } from "../command/shells.ts"
import type { SpawnError } from "../model/errors.ts"
import type { AllowedCommand, CommandRequest } from "./host.ts"

/**
 * For a host that has no shell of its own. Models write bash, so that is the shell. The environment, the secrets and
 * any wrapper are those of the services' layer. The model's variables are set within that wrapper, since one such as
 * `BASH_ENV` or `LD_PRELOAD` could otherwise make a sandbox's own program run code outside it.
 */
export const launchIn = (
  directory: string,
  { command, workdir = "", timeout = 0, env = {} }: CommandRequest,
): Effect.Effect<AllowedCommand, SpawnError> =>
  Effect.map(shellPrefix(undefined), ([bash = "bash", ...flags]) => {
    const assignments = Object.entries(env).map((variable) => variable.join("="))
    const setter = process.platform === "win32" ? "env" : "/usr/bin/env"
    const shell: AllowedCommand["shell"] =
      assignments.length === 0 ? [bash, ...flags] : [setter, ...assignments, bash, ...flags]
    return { command, cwd: resolve(directory, workdir), shell, timeout }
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
