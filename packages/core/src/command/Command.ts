// From a command to the arguments that run it.
import { basename } from "node:path"
import { Effect } from "effect"
import { which } from "../engine/locate.ts"
import type { InvalidOptions } from "../model/errors.ts"
import type { CommandDefaults } from "../model/options.ts"
import type { Stage } from "./pipeline.ts"
import { compile, isScript, variableName } from "./sh/sh.ts"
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

let found: { readonly path: string | undefined; readonly shell: string } | undefined

/** Looked up in the host's PATH, so that a command's own `env` cannot change what runs it. */
export const defaultShell = (): string => {
  const path = process.env.PATH
  if (found === undefined || found.path !== path) {
    const shell = which("bash", "/", path) ?? which("bash", "/", "/bin:/usr/bin") ?? "/bin/sh"
    found = { path, shell: process.platform === "win32" ? "bash" : shell }
  }
  return found.shell
}

const nameOf = (program: string): string => basename(program, ".exe")

/** Without `--norc`, bash takes a socket on stdin for a remote login, and reads `~/.bashrc`. */
const shellPrefix = (shell: CommandDefaults["shell"] = defaultShell()): ReadonlyArray<string> =>
  typeof shell !== "string" ? shell : nameOf(shell) === "bash" ? [shell, "--norc", "-c"] : [shell, "-c"]

const isPosixShell = (word: string): boolean => /^(?:a|ba|da|k|mk|z)?sh$/.test(nameOf(word))

/** Pieces that each fit in one argument. */
const split = (text: string): ReadonlyArray<string> =>
  isTooLong(text) ? (text.match(new RegExp(`[^]{1,${longestString / 4 - 1}}`, "gu")) ?? []) : [text]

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

const scriptArgv = (
  script: string,
  values: ReadonlyArray<string>,
  shell: CommandDefaults["shell"],
): Effect.Effect<Argv, InvalidOptions> => {
  const prefix = shellPrefix(shell)
  let [text, args] = withValues(script, values)
  if (isTooLong(text)) {
    const pieces = split(values.length === 0 ? `set --; ${text}` : text)
    text = `eval "${joined(args.length, pieces.length)}"`
    args = [...args, ...pieces]
  }
  if (args.length === 0) return checkArgv("shell", [...prefix, text])
  const name = prefix.find(isPosixShell)
  return name === undefined
    ? Effect.fail(invalid("shell", "sh values and scripts over 128 KiB need a POSIX shell, such as bash"))
    : checkArgv("shell", [...prefix, text, name, ...args])
}

export const invocationOf = (
  command: Stage,
  shell: CommandDefaults["shell"],
): Effect.Effect<Invocation, InvalidOptions> => {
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
