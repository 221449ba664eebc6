// From what the host approved to what the services run.
import { basename } from "node:path"
import type { CommandOptions } from "../../core/src/index.ts"
import type { Call } from "./host.ts"
import type { Options } from "./options.ts"
import type { Approved } from "./permission/rehearse.ts"

/** With either of these, a command could answer its own permission questions through the host's API. */
const passwords = ["OPENCODE_PASSWORD", "OPENCODE_SERVER_PASSWORD"]

/** The arguments that run the command as the host would have. */
export const argvOf = ({ shell, command }: Approved): ReadonlyArray<string> => [shell, ...flagsOf(shell), command]

const flagsOf = (shell: string): ReadonlyArray<string> => {
  const name = basename(shell.toLowerCase(), ".exe")
  if (name === "pwsh" || name === "powershell") return ["-NoLogo", "-NoProfile", "-NonInteractive", "-Command"]
  return name === "cmd" ? ["/c"] : name === "bash" ? ["--norc", "-c"] : ["-c"]
}

/** The variables that the host meant the command to have, less its password. */
export const environmentOf = ({ env }: Approved): Readonly<Record<string, string>> =>
  Object.fromEntries(
    Object.entries(env).flatMap(([name, value]) =>
      value === undefined || passwords.includes(name) ? [] : [[name, value]],
    ),
  )

/** The values to mask. A session can have an environment of its own, so both are looked at. */
export const secretsOf = ({ env }: Approved, { secretEnv }: Options): ReadonlyArray<string> =>
  [...passwords, ...secretEnv].flatMap((name) => [env[name] ?? "", process.env[name] ?? ""]).filter(Boolean)

/** The options that all of a session's jobs share. */
export const commandOptions = (approved: Approved, options: Options, call: Call): CommandOptions => {
  const variables = Object.entries(environmentOf(approved))
  // What is merely inherited is passed as such, so that `unattended` replaces the user's pager but not a hook's choice.
  const inherited = new Set(variables.filter(([name, value]) => process.env[name] === value).map(([name]) => name))
  return {
    owner: call.sessionID,
    cwd: approved.cwd,
    shell: [approved.shell, ...flagsOf(approved.shell)],
    inheritEnv: [...inherited],
    env: Object.fromEntries(variables.filter(([name]) => !inherited.has(name))),
    secrets: secretsOf(approved, options),
    stderr: "merge",
    timeout: approved.timeout === 0 ? undefined : approved.timeout,
  }
}

/** Some providers number a message's calls from zero, so a call's id is unique only within its message. */
export const keyOf = ({ messageID, id }: Call): string => `${messageID}/${id}`
