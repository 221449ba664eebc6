// From what the host approved to what the services run.
import { basename } from "node:path"
import type { CommandOptions } from "effect-custody"
import type { Call } from "./host.ts"
import type { Options } from "./options.ts"
import type { Approved } from "./permission/rehearse.ts"

/** With either of these, a command could answer its own permission questions through the host's API. */
const passwords = ["OPENCODE_PASSWORD", "OPENCODE_SERVER_PASSWORD"]

/** What goes between a shell and its script. */
export const flagsOf = (shell: string): ReadonlyArray<string> => {
  const name = basename(shell.toLowerCase(), ".exe")
  if (name === "pwsh" || name === "powershell") return ["-NoLogo", "-NoProfile", "-NonInteractive", "-Command"]
  return name === "cmd" ? ["/c"] : name === "bash" ? ["--norc", "-c"] : ["-c"]
}

interface Environment {
  readonly inheritEnv: ReadonlyArray<string>
  readonly env: Readonly<Record<string, string>>
}

/**
 * The variables that the host meant the command to have, less its password. What is merely inherited is passed as
 * such, so that `unattended` replaces the user's pager, but not one that a session or a hook has set.
 */
export const environmentOf = ({ env }: Approved): Environment => {
  const variables = Object.entries(env).flatMap(([name, value]) =>
    value === undefined || passwords.includes(name) ? [] : [{ name, value, inherited: process.env[name] === value }],
  )
  return {
    inheritEnv: variables.filter(({ inherited }) => inherited).map(({ name }) => name),
    env: Object.fromEntries(variables.filter(({ inherited }) => !inherited).map(({ name, value }) => [name, value])),
  }
}

/** The values to mask. A session can have an environment of its own, so both are looked at. */
export const secretsOf = ({ env }: Approved, { secretEnv }: Options): ReadonlyArray<string> =>
  [...passwords, ...secretEnv].flatMap((name) => [env[name] ?? "", process.env[name] ?? ""]).filter(Boolean)

/** The options that commands and terminals share. */
export const commandOptions = (approved: Approved, options: Options, call: Call): CommandOptions => ({
  owner: call.sessionID,
  cwd: approved.cwd,
  shell: [approved.shell, ...flagsOf(approved.shell)],
  ...environmentOf(approved),
  secrets: secretsOf(approved, options),
  stderr: "merge",
  timeout: approved.timeout === 0 ? undefined : approved.timeout,
})

/** Some providers number a message's calls from zero, so a call's id is unique only within its message. */
export const keyOf = ({ messageID, id }: Call): string => `${messageID}/${id}`
