/** The flags of `run` that take no value, and those of the parser itself. */
const switches = /^(?:-[hv]|--(?:no-)?(?:json|pty|usage)|--(?:help|version|wizard)|-[^=]+=.*)$/s

/**
 * Puts `--` before the program of a `run`, if it is not there. The parser would otherwise take the program's own flags
 * for ours, and answer `run grep -v x` with its version.
 */
export const separated = (args: ReadonlyArray<string>): ReadonlyArray<string> => {
  if (args[0] !== "run") return args
  let at = 1
  for (let arg; (arg = args[at])?.startsWith("-") && arg !== "--";) at += switches.test(arg) ? 1 : 2
  return at >= args.length || args[at] === "--" ? args : args.toSpliced(at, 0, "--")
}
