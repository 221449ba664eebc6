// Turns a spec's arguments into the file and the one line of text that Windows starts a process with.
import { win32 } from "node:path"
import { Effect } from "../../effect.ts"
import { getVariable } from "../../model/variables.ts"
import { SpawnError } from "../../model/errors.ts"
import type { FileFd, Spec } from "../Engine.ts"
import { badFile, standardDescriptor } from "../files/openFile.ts"
import { cannotStart, cwdError, defaultPath } from "../locate.ts"
import { findProgram, isFile, isMsys, isPath, systemProgram } from "./find.ts"
import { forBatch, forMsys, forProgram } from "./quoting.ts"

export interface WindowsCommand {
  readonly file: string
  readonly commandLine: string
}

/** The limits on a command line, in UTF-16 units. The runtime of MSYS silently cuts a longer argument short. */
export const longest = { line: 32_766, lineForCmd: 8191, wordForMsys: 8000 }

export const isCmd = (program: string): boolean => /^cmd(?:\.exe)?$/i.test(win32.basename(program))

const tooLarge = (spec: Spec, cause: string): SpawnError =>
  cannotStart(spec, "TooLarge", "E2BIG", `${cause}. Use stdin or a file`)

/** With `/s`, `cmd.exe` strips one pair of quotes from its script, and leaves the rest as it is. */
const throughCmd = (spec: Spec, file: string, flags: string, script: string): WindowsCommand | SpawnError => {
  if (/[\r\n]/.test(script)) {
    return cannotStart(spec, "Unknown", "EINVAL", "cmd.exe runs it, and would drop all that follows a line break")
  }
  if (spec.cwd.startsWith("\\\\")) {
    return cannotStart(spec, "BadCwd", "EINVAL", `cmd.exe runs it, and cannot work in ${spec.cwd}, which has no drive`)
  }
  const commandLine = `"${file}" ${flags} "${script}"`
  return commandLine.length > longest.lineForCmd
    ? tooLarge(spec, `cmd.exe runs it, and takes at most ${longest.lineForCmd} characters`)
    : { file, commandLine }
}

/** The command that runs this file with the spec's arguments, or why there is none that keeps them as they are. */
export const commandFor = (spec: Spec, file: string): WindowsCommand | SpawnError => {
  const [, ...args] = spec.argv
  if (/\.(?:bat|cmd)$/i.test(file)) {
    // An escape for `%` lasts for one expansion, and how many there are depends on the batch file.
    if ([file, ...args].some((word) => word.includes("%"))) {
      const cause = `${file} is a batch file, and cmd.exe would expand the "%" in its path or arguments`
      return cannotStart(
        spec,
        "Unknown",
        "EINVAL",
        `${cause}. Run it from a bash script, or name the program that it runs`,
      )
    }
    // Whatever the registry says, `!` is to be plain text, and the extensions that shims rely on are to be on.
    return throughCmd(spec, systemProgram("cmd.exe"), "/d /e:on /v:off /s /c", [file, ...args].map(forBatch).join(" "))
  }
  const flags = args.slice(0, -1).join(" ")
  if (isCmd(file) && /^(?:\/\S+ )*\/s (?:\/\S+ )*\/c$/i.test(flags))
    return throughCmd(spec, file, flags, args.at(-1) ?? "")

  let words = args.map(forProgram)
  if (isMsys(file)) {
    const globs = !/\bnoglob\b/.test(`${getVariable(spec.env, "MSYS")} ${getVariable(spec.env, "CYGWIN")}`)
    if (globs && args.some(({ length }) => length > longest.wordForMsys)) {
      return tooLarge(spec, `a program of MSYS takes at most ${longest.wordForMsys} characters in an argument`)
    }
    words = args.map((word) => forMsys(word, globs))
  }
  const commandLine = [`"${file}"`, ...words].join(" ")
  return commandLine.length > longest.line
    ? tooLarge(spec, `its arguments or script are over the ${longest.line} characters that Windows allows`)
    : { file, commandLine }
}

const notFound = (spec: Spec): SpawnError => {
  const [program] = spec.argv
  if (!isPath(program)) return cannotStart(spec, "NotFound", "ENOENT", "it is not in any PATH folder")
  const file = win32.resolve(spec.cwd, program)
  const cause = `${file} is no .exe, .com, .cmd or .bat file. Name the program that runs it`
  return isFile(file)
    ? cannotStart(spec, "NotExecutable", "EFTYPE", cause)
    : cannotStart(spec, "NotFound", "ENOENT", `${file} does not exist`)
}

/** A file that this stage is given to append to. Only the last stage of a pipeline has stdout, unless stderr is merged. */
const appendedFile = ({ io, argv, pipeTo = [] }: Spec): FileFd | undefined => {
  if (io._tag !== "Pipes") return undefined
  const hasStdout = (pipeTo.at(-1) ?? argv) === argv || io.fds[2] === "stdout"
  return io.fds
    .flatMap((kind, fd) => (typeof kind === "object" && kind._tag === "File" && (fd !== 1 || hasStdout) ? [kind] : []))
    .find(({ mode, path }) => mode === "append" && standardDescriptor(path) === undefined)
}

/**
 * A handle that appends lacks the right to write anywhere else, so MSYS takes it for read-only and the output is lost.
 * With that right it would not append, and two jobs would write over each other.
 */
const appendError = (spec: Spec, program: string): SpawnError | undefined => {
  const file = appendedFile(spec)
  if (file === undefined || !isMsys(program)) return undefined
  return badFile(
    spec,
    file,
    "EBADF",
    "a program of MSYS cannot append to a file that it is given, so use >> in a script",
  )
}

/** Checks the working directory, finds the program, and quotes its arguments. */
export const locateOnWindows = (spec: Spec): Effect.Effect<WindowsCommand, SpawnError> =>
  Effect.suspend(() => {
    const path = getVariable(spec.env, "PATH") ?? defaultPath()
    const file =
      cwdError(spec) ?? findProgram(spec.argv[0], spec.cwd, path, getVariable(spec.env, "PATHEXT") || undefined)
    const found =
      typeof file === "string" ? (appendError(spec, file) ?? commandFor(spec, file)) : (file ?? notFound(spec))
    return found instanceof SpawnError ? Effect.fail(found) : Effect.succeed(found)
  })
