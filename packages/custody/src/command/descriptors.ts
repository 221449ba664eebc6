// From a command's options to what its descriptors are.
import type { Descriptor, Spec } from "../engine/Engine.ts"
import type { InvalidOptions } from "../model/errors.ts"
import { type CommandOptions, fewestColumns, isInputFile, pathOf } from "../model/options.ts"
import { invalid } from "../model/validate.ts"

const notWithInherit = ["pty", "stdin", "stdout", "idleTimeout", "onOutput", "onLine"] as const

/** Other libraries take these words for `stdin`, and mean no text by them. */
const modes = ["ignore", "inherit", "pipe", "overlapped"]

export const isRedirected = (option: CommandOptions["stdout" | "stderr"]): boolean =>
  option === "ignore" || typeof option === "object"

/** `given` is what the command itself has set. A layer's default gives way where it does not fit. */
export const conflictIn = (
  given: CommandOptions,
  { pty = false, stdio }: CommandOptions,
): InvalidOptions | undefined => {
  if (typeof given.stdin === "string" && modes.includes(given.stdin)) {
    const cures =
      'For no input, give "". For the host\'s own, give { file: "/dev/stdin" }, or stdio: "inherit". ' +
      "To send this very word, give its bytes, as in Buffer.from(word)"
    return invalid("stdin", `"${given.stdin}" could mean a mode or the text to send. ${cures}`)
  }
  if (stdio === "inherit") {
    const field = notWithInherit.find((field) => given[field] !== undefined && given[field] !== false)
    return field && invalid(field, 'it cannot be combined with stdio: "inherit"')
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

export const ioFor = ({ stdio, pty = false, stdin, stdout, stderr }: CommandOptions): Spec["io"] => {
  const merged = stderr === "merge"
  if (stdio === "inherit") return { _tag: "Pipes", session: "host", fds: [0, 1, outputOf(stderr, merged ? 1 : 2)] }
  if (pty !== false) {
    const { cols = 80, rows = 24 } = pty === true ? {} : pty
    return { _tag: "Pty", cols: Math.max(cols, fewestColumns), rows }
  }
  const input: Descriptor = isInputFile(stdin)
    ? { _tag: "File", path: pathOf(stdin.file), mode: "read" }
    : stdin === ""
      ? "ignore"
      : "input"
  return {
    _tag: "Pipes",
    session: "own",
    fds: [input, outputOf(stdout, "output"), outputOf(stderr, merged ? "stdout" : "output")],
  }
}
