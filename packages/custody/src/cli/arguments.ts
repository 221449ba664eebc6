// What the CLI has to know of its arguments before the parser sees them.

/** The arguments before `--`. Those after it belong to another program. */
export const ownArguments = (args: ReadonlyArray<string>): ReadonlyArray<string> =>
  args.includes("--") ? args.slice(0, args.indexOf("--")) : args

/** Matches a flag of `run`, or of the parser itself, that does not take the next argument as its value. */
const standsAlone = /^(?:-[hv]|--(?:no-)?(?:json|pty|usage)|--(?:help|version|wizard)|-[^=]+=.*)$/s

/**
 * Puts `--` before the program of a `run` whose flags begin at `from`, if it is not there. The parser would otherwise
 * take the program's own flags for ours, and answer `run ls -h` with its help.
 */
export const separateProgram = (args: ReadonlyArray<string>, from: number): ReadonlyArray<string> => {
  let at = from
  for (let arg; (arg = args[at])?.startsWith("-") && arg !== "--";) at += standsAlone.test(arg) ? 1 : 2
  return at >= args.length || args[at] === "--" ? args : args.toSpliced(at, 0, "--")
}
