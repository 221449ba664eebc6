// From a command's options to what its descriptors are.
import type { Descriptor, Spec } from "../engine/Engine.ts"
import type { InvalidOptions } from "../model/errors.ts"
import { type CommandOptions, fewestColumns, isInputFile, pathOf, type ShellDefaults } from "../model/options.ts"
import { invalid } from "../model/validate.ts"

const needOutput = ["idleTimeout", "onOutput", "onLine", "echo"] as const

const isSet = (option: unknown): boolean => option !== undefined && option !== false

/** A default of `"inherit"` gives way to a command that asks for a terminal of its own, or to be given its output. */
export const inherits = (defaults: ShellDefaults, given: CommandOptions): boolean =>
  given.stdio === undefined
    ? defaults.stdio === "inherit" && !isSet(given.pty) && !needOutput.some((field) => isSet(given[field]))
    : given.stdio === "inherit"

/** Other libraries take these words for `stdin`, and mean no text by them. */
const modes = ["ignore", "inherit", "pipe", "overlapped"]

export const isRedirected = (option: CommandOptions["stdout" | "stderr"]): boolean =>
  option === "ignore" || typeof option === "object"

/** `given` is what the command itself has set. A layer's default gives way where it does not fit. */
export const conflictIn = (
  given: CommandOptions,
  { pty = false, stdio, stdout }: CommandOptions,
): InvalidOptions | undefined => {
  if (typeof given.stdin === "string" && modes.includes(given.stdin)) {
    const cures =
      'For no input, give "". For the host\'s own, give { file: "/dev/stdin" }, or stdio: "inherit". ' +
      "To send this very word, give its bytes, as in Buffer.from(word)"
    return invalid("stdin", `"${given.stdin}" could mean a mode or the text to send. ${cures}`)
  }
  if (stdio === "inherit") {
    if (isSet(given.pty)) return invalid("pty", 'it cannot be combined with stdio: "inherit"')
    const field = needOutput.find((field) => isSet(given[field]) && stdout !== "pipe")
    return field && invalid(field, 'with stdio: "inherit" it has no output to see, unless stdout is "pipe"')
  }
  const field = isInputFile(given.stdin)
    ? "stdin"
    : (["stdout", "stderr"] as const).find((field) => isRedirected(given[field]))
  return pty === false ? undefined : field && invalid(field, "on a pty it is the terminal, so redirect it in a script")
}

const outputOf = (option: CommandOptions["stdout" | "stderr"], otherwise: Descriptor): Descriptor => {
  if (typeof option === "object")
    return { _tag: "File", path: pathOf(option.file), mode: option.append ? "append" : "truncate" }
  return option === "ignore" ? "ignore" : otherwise
}

const inputOf = (stdin: CommandOptions["stdin"], otherwise: Descriptor): Descriptor => {
  if (isInputFile(stdin)) return { _tag: "File", path: pathOf(stdin.file), mode: "read" }
  return stdin === undefined ? otherwise : stdin === "" ? "ignore" : "input"
}

export const ioFor = ({ stdio, pty = false, stdin, stdout, stderr }: CommandOptions): Spec["io"] => {
  const merged = stderr === "merge"
  if (stdio === "inherit") {
    const output = stdout === undefined ? 1 : outputOf(stdout, "output")
    const errors = outputOf(stderr, !merged ? 2 : output === 1 ? 1 : "stdout")
    return { _tag: "Pipes", session: "host", fds: [inputOf(stdin, 0), output, errors] }
  }
  if (pty !== false) {
    const { cols = 80, rows = 24 } = pty === true ? {} : pty
    return { _tag: "Pty", cols: Math.max(cols, fewestColumns), rows }
  }
  return {
    _tag: "Pipes",
    session: "own",
    fds: [inputOf(stdin, "input"), outputOf(stdout, "output"), outputOf(stderr, merged ? "stdout" : "output")],
  }
}
