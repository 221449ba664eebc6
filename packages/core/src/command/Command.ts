// From a command to the arguments that run it.
import { Effect } from "effect"
import { longest } from "../engine/windowsCommand/commandLine.ts"
import type { InvalidOptions, SpawnError } from "../model/errors.ts"
import type { CommandDefaults } from "../model/options.ts"
import type { Stage } from "./pipeline.ts"
import { compile, isScript, variableName } from "./sh/sh.ts"
import { isPosixShell, shellPrefix } from "./shells.ts"
import { invalid, isSystemString, isTooLong, longestString } from "../model/validate.ts"

export type Argv = readonly [string, ...Array<string>]

export interface Invocation {
  readonly argv: Argv
  /** Those that the command itself holds. */
  readonly secrets: ReadonlyArray<string>
  /** The command as a person would write it. */
  readonly display: (redact: (text: string) => string) => string
}

const quote = (word: string): string => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)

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

/** The length, in code points, of a piece that is sure to fit in one argument. */
const pieceLength = (): number => (process.platform === "win32" ? longest.wordForMsys / 2 : longestString / 4 - 1)

const needsSplitting = (text: string): boolean =>
  process.platform === "win32" ? text.length > longest.wordForMsys : isTooLong(text)

/** Pieces that each fit in one argument. */
const split = (text: string): ReadonlyArray<string> =>
  needsSplitting(text) ? (text.match(new RegExp(`[^]{1,${pieceLength()}}`, "gu")) ?? []) : [text]

/** Script that joins `length` of its arguments, after the first `skipped`. */
const joined = (skipped: number, length: number): string =>
  Array.from({ length }, (_, index) => `\${${skipped + index + 1}}`).join("")

/** A script that first moves these values from its arguments into variables. It stays on line 1, for error messages. */
const withValues = (script: string, values: ReadonlyArray<string>): readonly [string, ReadonlyArray<string>] => {
  const args: Array<string> = []
  const assignments = values.map((value, index) => {
    const pieces = split(value)
    args.push(...pieces)
    return `${variableName(index)}=${joined(args.length - pieces.length, pieces.length)}; `
  })
  return [values.length === 0 ? script : `${assignments.join("")}set --; ${script}`, args]
}

const argvAfter = (
  prefix: ReadonlyArray<string>,
  script: string,
  values: ReadonlyArray<string>,
): Effect.Effect<Argv, InvalidOptions> => {
  const name = prefix.find(isPosixShell)
  let [text, args] = withValues(script, values)
  if (name === undefined ? isTooLong(text) : needsSplitting(text)) {
    const pieces = split(values.length === 0 ? `set --; ${text}` : text)
    text = `eval "${joined(args.length, pieces.length)}"`
    args = [...args, ...pieces]
  }
  if (args.length === 0) return checkArgv("shell", [...prefix, text])
  return name === undefined
    ? Effect.fail(invalid("shell", "sh values and scripts over 128 KiB need a POSIX shell, such as bash"))
    : checkArgv("shell", [...prefix, text, name, ...args])
}

const scriptArgv = (
  script: string,
  values: ReadonlyArray<string>,
  shell: CommandDefaults["shell"],
): Effect.Effect<Argv, InvalidOptions | SpawnError> =>
  Effect.flatMap(shellPrefix(shell), (prefix) => argvAfter(prefix, script, values))

export const invocationOf = (
  command: Stage,
  shell: CommandDefaults["shell"],
): Effect.Effect<Invocation, InvalidOptions | SpawnError> => {
  if (isScript(command)) {
    return Effect.flatMap(compile(command), ({ text, values, secrets, display }) =>
      Effect.map(scriptArgv(text, values, shell), (argv) => ({
        argv,
        secrets,
        display: (redact) => redact(display((value) => quote(redact(value)))),
      })),
    )
  }
  if (Array.isArray(command)) {
    return Effect.map(checkArgv("command", command), (argv) => ({
      argv,
      secrets: [],
      display: (redact) => showArgv(argv, redact),
    }))
  }
  if (!isSystemString(command)) {
    return Effect.fail(
      invalid("command", "expected a script without a NUL character, a list of arguments or an sh value"),
    )
  }
  return Effect.map(scriptArgv(command, [], shell), (argv) => ({
    argv,
    secrets: [],
    display: (redact) => redact(command),
  }))
}
