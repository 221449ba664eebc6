import { realpathSync } from "node:fs"
import { delimiter, dirname, isAbsolute, join, resolve } from "node:path"
import { Effect } from "../effect.ts"
import { attempt } from "../model/attempt.ts"
import { getVariable, setVariable } from "../model/variables.ts"
import { defaultPath } from "../engine/locate.ts"
import { type InvalidOptions, SpawnError } from "../model/errors.ts"
import { type CommandDefaults, reveal } from "../model/options.ts"
import { asBytes, asPath, hasRawName } from "../model/rawNames.ts"
import { invalid, isTooLong, isVariableName } from "../model/validate.ts"
import { gitEditors } from "./gitEditors.ts"

/**
 * These override inherited values, since it is the user's own pager and editor that would hang. None may change a job's
 * data or take away its credentials. That rules out `PYTHONUNBUFFERED`, with which Python drops the rest of a write that
 * a signal interrupts, `PIP_NO_INPUT`, with which pip skips the keyring, and all that turns off an askpass program or a
 * credential manager's sign-in.
 */
const unattended: Readonly<Record<string, string>> = {
  PAGER: "cat",
  GIT_PAGER: "cat",
  GH_PAGER: "cat",
  MANPAGER: "cat",
  PSQL_PAGER: "cat",
  SYSTEMD_PAGER: "cat",
  AWS_PAGER: "",
  // A failing editor says that nothing was edited.
  EDITOR: "false",
  VISUAL: "false",
  ...gitEditors,
  GIT_TERMINAL_PROMPT: "0",
  GH_PROMPT_DISABLED: "1",
  DEBIAN_FRONTEND: "noninteractive",
}

/** These describe the host's terminal, not the job's, and would make a program use what only that terminal has. */
const hostTerminalVariable =
  /^(?:COLUMNS|LINES|TERMCAP|TERM_(?:PROGRAM|PROGRAM_VERSION|SESSION_ID|FEATURES)|TERMINAL_EMULATOR|LC_TERMINAL(?:_VERSION)?|(?:VTE|XTERM)_VERSION|WINDOWID|WT_(?:SESSION|PROFILE_ID)|TMUX(?:_PANE)?|STY|ZELLIJ|(?:KITTY|ITERM|WEZTERM|ALACRITTY|GHOSTTY|KONSOLE|GNOME_TERMINAL|ZELLIJ)_\w+)$/

/** A folder whose name holds the delimiter would put some other folder on the PATH, and so is left out. */
export const localFolders = (folder: string): ReadonlyArray<string> => [
  ...(folder.includes(delimiter) ? [] : [join(folder, "node_modules", ".bin")]),
  ...(dirname(folder) === folder ? [] : localFolders(dirname(folder))),
]

export interface EnvironmentRequest extends Pick<CommandDefaults, "env" | "inheritEnv" | "unattended" | "preferLocal"> {
  readonly cwd: string
  readonly pty: boolean
  /** What there is to inherit, if not this process's own. */
  readonly server?: { readonly env: Readonly<Record<string, string>>; readonly cwd: string } | undefined
}

export const environmentFor = (request: EnvironmentRequest): Effect.Effect<Record<string, string>, InvalidOptions> => {
  const { inheritEnv = true, server } = request
  const inherited = server?.env ?? process.env
  const env: Record<string, string> = {}
  const set = (name: string, value: string | undefined): void => setVariable(env, name, value)
  for (const name of inheritEnv === true ? Object.getOwnPropertyNames(inherited) : inheritEnv || [])
    set(name, inherited[name])
  // A variable cannot be given a name that is not valid UTF-8. Without PWD, a shell finds its folder itself.
  if (hasRawName(request.cwd)) delete env.PWD
  if (env.PWD !== undefined && request.cwd !== (server?.cwd ?? attempt(() => process.cwd()))) env.PWD = request.cwd
  if (request.unattended === true) for (const name in unattended) set(name, unattended[name])
  if (request.pty) {
    for (const name of Object.keys(env)) if (hostTerminalVariable.test(name)) delete env[name]
    env.TERM = "xterm-256color"
  }

  for (const [name, secret] of Object.entries(request.env ?? {})) {
    const value = secret === undefined ? undefined : reveal(secret)
    if (!isVariableName(name)) {
      return Effect.fail(invalid(`env.${name}`, `a variable's name cannot be empty, or hold "=" or a NUL character`))
    }
    if (isTooLong(`${name}=${value}`)) {
      return Effect.fail(
        invalid(`env.${name}`, "the system allows a variable 128 KiB, so pass it on stdin or in a file"),
      )
    }
    set(name, value)
  }
  const local = request.preferLocal === true ? localFolders(request.cwd) : []
  if (local.length > 0) set("PATH", [...local, getVariable(env, "PATH") ?? defaultPath()].join(delimiter))
  return Effect.succeed(env)
}

/** Makes the paths one absolute path. Only if they are all relative does that need the host's working directory. */
export const resolveFromHost = (...paths: ReadonlyArray<string>): Effect.Effect<string, SpawnError> =>
  Effect.try({
    try: () => {
      const path = resolve(...paths)
      if (!path.includes("\uFFFD") || process.platform === "win32") return path
      // The runtime has put U+FFFD in the place of what is not valid UTF-8, so this resolves the bytes themselves.
      const start = paths.some(isAbsolute) ? "/" : realpathSync.native(".", "latin1")
      return asPath(resolve(start, ...paths.map(asBytes)))
    },
    catch: () => {
      const message = "The host's working directory no longer exists. Change it, or give an absolute cwd."
      return new SpawnError({ reason: "BadCwd", code: "ENOENT", message })
    },
  })
