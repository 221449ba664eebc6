// From a command to the arguments that run it.
import { Effect } from "../effect.ts"
import { longest } from "../engine/windowsCommand/commandLine.ts"
import { stageVariable } from "../engine/stages.ts"
import type { InvalidOptions, SpawnError, Unavailable } from "../model/errors.ts"
import type { CommandDefaults } from "../model/options.ts"
import type { Stage } from "./pipeline.ts"
import { compile, isScript, type Value, variableName } from "./sh/sh.ts"
import { isPosixShell, shellPrefix } from "./shells.ts"
import { invalid, isSystemString, isTooLong, longestString } from "../model/validate.ts"
import type { Argv } from "../model/Spec.ts"

export interface ShellCall {
  readonly argv: Argv
  /** Variables that carry secrets to the shell, since every user of the machine can read a process's arguments. */
  readonly env?: Readonly<Record<string, string>>
}

export interface Invocation extends ShellCall {
  /** Those that the command itself holds. */
  readonly secrets: ReadonlyArray<string>
  /** The command as a person would write it. */
  readonly display: (redact: (text: string) => string) => string
}

export const singleQuoted = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`

export const quote = (word: string): string => (/^[\w@%+=:,./-]+$/.test(word) ? word : singleQuoted(word))

export const showArgv = (argv: ReadonlyArray<string>, redact: (text: string) => string): string =>
  argv.map((word) => quote(redact(word))).join(" ")

export const checkArgv = (field: string, argv: unknown): Effect.Effect<Argv, InvalidOptions> => {
  if (!Array.isArray(argv) || argv.length === 0 || argv[0] === "") {
    return Effect.fail(invalid(field, "expected a list of arguments that starts with a program"))
  }
  const index = argv.findIndex((word) => !isSystemString(word) || isTooLong(word))
  if (index < 0) return Effect.succeed([argv[0], ...argv.slice(1)])
  const problem = isSystemString(argv[index])
    ? "the system allows an argument 128 KiB, so pass it on stdin or in a file"
    : "expected a string without a NUL character"
  return Effect.fail(invalid(`${field}.${index}`, problem))
}

/** The length, in code points, of a piece that is sure to fit in one argument, or in a variable with its name. */
const pieceLength = (): number => (process.platform === "win32" ? longest.wordForMsys / 2 : longestString / 4 - 16)

const needsSplitting = (text: string): boolean =>
  process.platform === "win32" ? text.length > longest.wordForMsys : isTooLong(text)

export const piecesOf = (text: string): ReadonlyArray<string> =>
  text.match(new RegExp(`[^]{1,${pieceLength()}}`, "gu")) ?? []

/** A value that is lost on its way must not pass for an empty one. */
const lostSecretsScript =
  'echo "The secrets of this sh template did not reach its shell. Let the wrapper pass on the variables __CUSTODY_*." >&2; exit 126'

/** The script first moves its values into variables that it does not export. That stays on line 1, for error messages. */
export const shellCall = (
  prefix: ReadonlyArray<string>,
  script: string,
  values: ReadonlyArray<Value>,
  stage: number,
): Effect.Effect<ShellCall, InvalidOptions> => {
  const name = prefix.find(isPosixShell)
  const args: Array<string> = []
  const env: Record<string, string> = {}
  const names: Array<string> = []
  // Each of these two passes a text to the shell, and gives the script that expands to it.
  const inArguments = (text: string): string =>
    (needsSplitting(text) ? piecesOf(text) : [text]).map((piece) => `\${${args.push(piece)}}`).join("")
  const inVariables = (text: string): string =>
    piecesOf(text).reduce((expansions, piece) => {
      const variable = stageVariable(stage, names.length)
      names.push(variable)
      env[variable] = piece
      return `${expansions}\${${variable}}`
    }, "")

  // On Windows all stages share one environment, and only a process's own user can read its arguments.
  const assignments = values.map(
    ({ text, isSecret }, index) =>
      `${variableName(index)}=${(isSecret && process.platform !== "win32" ? inVariables : inArguments)(text)}; `,
  )
  if (names.length > 0) {
    const marks = names.map((variable) => `\${${variable}:+x}`).join("")
    assignments.unshift(`[ "${marks}" = ${"x".repeat(names.length)} ] || { ${lostSecretsScript}; }; `)
    assignments.push(`unset ${names.join(" ")}; `)
  }
  let text = values.length === 0 ? script : `${assignments.join("")}set --; ${script}`
  if (name === undefined ? isTooLong(text) : needsSplitting(text)) {
    text = `eval "${inArguments(values.length === 0 ? `set --; ${text}` : text)}"`
  }
  if (args.length + values.length === 0) return Effect.map(checkArgv("shell", [...prefix, text]), (argv) => ({ argv }))
  return name === undefined
    ? Effect.fail(invalid("shell", "sh values and scripts over 128 KiB need a POSIX shell, such as bash"))
    : Effect.map(checkArgv("shell", [...prefix, text, name, ...args]), (argv) => ({ argv, env }))
}

/** Whether the script has a `>(…)`, whose process reads what the script writes and may outlive it. */
export const writesToProcess = (script: string): boolean => /(?:^|[\s<>])>\(/.test(script)

/** The end of a terminal's leader sends its group SIGHUP, which would kill the `tee` of `> >(tee log)` with its input unread. */
const ignoringHangup = (script: string): string => (writesToProcess(script) ? `trap '' HUP; ${script}` : script)

/** What one stage runs: a script with the values that it refers to, or a program with its arguments. */
export type Source = { readonly script: string; readonly values: ReadonlyArray<Value> } | { readonly argv: Argv }

export interface Placement extends Pick<CommandDefaults, "shell" | "strict"> {
  /** The command's place in its pipeline, counted from 0. */
  readonly stage: number
  readonly onTerminal: boolean
  readonly enter?: Enter | undefined
}

type CallError = InvalidOptions | SpawnError | Unavailable

/** Makes the call that runs a stage in some other way than by itself. It also sees to `strict`. */
export type Enter = (source: Source, placement: Placement) => Effect.Effect<ShellCall, CallError>

export const strictOptions = "set -e -o pipefail"

const byItself: Enter = (source, { shell, strict = false, stage }) =>
  "argv" in source
    ? Effect.succeed(source)
    : Effect.flatMap(shellPrefix(shell), (prefix) =>
        strict && !prefix.some(isPosixShell)
          ? invalid("strict", "it needs a POSIX shell, such as bash")
          : shellCall(prefix, strict ? `${strictOptions}; ${source.script}` : source.script, source.values, stage),
      )

export const invocationOf = (command: Stage, placement: Placement): Effect.Effect<Invocation, CallError> => {
  const { shell, onTerminal, enter = byItself } = placement
  const callOf = (script: string, values: ReadonlyArray<Value>): Effect.Effect<ShellCall, CallError> =>
    Effect.flatMap(shellPrefix(shell), (prefix) =>
      enter({ script: onTerminal && prefix.some(isPosixShell) ? ignoringHangup(script) : script, values }, placement),
    )
  if (isScript(command)) {
    return Effect.flatMap(compile(command), ({ text, values, secrets, display }) =>
      Effect.map(callOf(text, values), (call) => ({
        ...call,
        secrets,
        display: (redact) => redact(display((value) => quote(redact(value)))),
      })),
    )
  }
  if (Array.isArray(command)) {
    return Effect.flatMap(checkArgv("command", command), (argv) =>
      Effect.map(enter({ argv }, placement), (call) => ({
        ...call,
        secrets: [],
        display: (redact) => showArgv(argv, redact),
      })),
    )
  }
  if (!isSystemString(command)) {
    return Effect.fail(
      invalid("command", "expected a script without a NUL character, a list of arguments or an sh value"),
    )
  }
  return Effect.map(callOf(command, []), (call) => ({
    ...call,
    secrets: [],
    display: (redact) => redact(command),
  }))
}
