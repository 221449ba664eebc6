import { resolve } from "node:path"
import { Effect } from "effect"
import { attempt } from "../common/attempt.ts"
import { type InvalidOptions, SpawnError } from "../model/errors.ts"
import { type CommandDefaults, reveal } from "../model/options.ts"
import { invalid, isTooLong } from "../model/validate.ts"

/** These override inherited values, since it is the user's own pager and editor that would hang. */
const unattended: Readonly<Record<string, string>> = {
  PAGER: "cat",
  GIT_PAGER: "cat",
  GH_PAGER: "cat",
  MANPAGER: "cat",
  PSQL_PAGER: "cat",
  SYSTEMD_PAGER: "cat",
  AWS_PAGER: "",
  // A failing editor says that nothing was edited. Git's succeeds, so that a merge or rebase keeps its own message.
  EDITOR: "false",
  VISUAL: "false",
  GIT_EDITOR: "true",
  GIT_SEQUENCE_EDITOR: "true",
  GIT_ASKPASS: "",
  GIT_TERMINAL_PROMPT: "0",
  GCM_INTERACTIVE: "never",
  GH_PROMPT_DISABLED: "1",
  SSH_ASKPASS_REQUIRE: "never",
  DEBIAN_FRONTEND: "noninteractive",
  PIP_NO_INPUT: "1",
}

/** The host's values describe the host's terminal, not the job's. */
const newTerminal = { TERM: "xterm-256color", COLUMNS: undefined, LINES: undefined }

export interface EnvironmentRequest extends Pick<CommandDefaults, "env" | "inheritEnv" | "unattended"> {
  readonly cwd: string
  readonly pty: boolean
}

export const environmentFor = (request: EnvironmentRequest): Effect.Effect<Record<string, string>, InvalidOptions> => {
  const { inheritEnv = true } = request
  const env: Record<string, string> = {}
  const set = (name: string, value: string | undefined): void => {
    if (value === undefined) delete env[name]
    else env[name] = value
  }
  for (const name of inheritEnv === true ? Object.keys(process.env) : inheritEnv || []) set(name, process.env[name])
  if (env.PWD !== undefined && request.cwd !== attempt(() => process.cwd())) env.PWD = request.cwd
  if (request.unattended === true) Object.assign(env, unattended)
  if (request.pty) for (const [name, value] of Object.entries(newTerminal)) set(name, value)

  for (const [name, secret] of Object.entries(request.env ?? {})) {
    const value = secret === undefined ? undefined : reveal(secret)
    if (!/^[^=\0]+$/.test(name)) {
      return Effect.fail(invalid(`env.${name}`, `a variable's name cannot be empty, or hold "=" or a NUL character`))
    }
    if (isTooLong(`${name}=${value}`)) {
      return Effect.fail(
        invalid(`env.${name}`, "the system allows a variable 128 KiB, so pass it on stdin or in a file"),
      )
    }
    set(name, value)
  }
  return Effect.succeed(env)
}

/** Makes the paths one absolute path. Only if they are all relative does that need the host's working directory. */
export const resolveFromHost = (...paths: ReadonlyArray<string>): Effect.Effect<string, SpawnError> =>
  Effect.try({
    try: () => resolve(...paths),
    catch: () => {
      const message = "The host's working directory no longer exists. Change it, or give an absolute cwd."
      return new SpawnError({ reason: "BadCwd", code: "ENOENT", message })
    },
  })
