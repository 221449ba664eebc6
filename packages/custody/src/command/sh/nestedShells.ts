// Tells whether a command starts another shell, and where that shell takes its script from.
import { isPosixShell } from "../shells.ts"

const anyOf = (names: string): RegExp => new RegExp(`^(?:.*/)?(?:${names.trim().split(/\s+/).join("|")})$`)

const isShell = (word: string): boolean => isPosixShell(word) || /^\$(?:BASH|SHELL|0)$/.test(word)

/** Even right after an option of these, a shell's name is a program to run, as in `env -i bash` and `docker exec -i x sh`. */
const wrapper = anyOf(`
  sudo doas su runuser gosu su-exec pkexec setpriv sg fakeroot env nice ionice chrt taskset prlimit nohup setsid stdbuf
  unbuffer time timeout flock xargs parallel busybox toybox arch caffeinate strace ltrace valgrind xvfb-run npx
  chroot schroot proot unshare nsenter bwrap firejail sandbox-exec systemd-run srun ssh wsl run exec shell --
`)

/** Programs that never run their arguments, so that `sudo grep bash` and `grep bash -c` start no shell. */
const textTool = anyOf("echo printf [ef]?grep rg sed [gm]?awk tee tr cut wc ls which pgrep jq")

/** Wrappers whose own arguments are easy to tell from their program, and those arguments. */
const simpleWrapper = anyOf("sudo doas env nice nohup time timeout stdbuf xargs busybox git")
const wrapperArgument = /^(?:\w+=.*|[\d.]+[smhd]?|-(?:0|r|n\d*|[oe][L0]))$/s

/** Only the program's own place counts, since `jq` could as well be the name of a user or of a lock file. */
const runsTextTool = (words: ReadonlyArray<string>): boolean =>
  textTool.test(words.find((word) => !simpleWrapper.test(word) && !wrapperArgument.test(word)) ?? "")

/** A variable or a value could be any wrapper. A leading option is what remains of one such as `exec -a name`. */
const unknownProgram = /^[-$\0]/

/** The index of the word that is the script, or `"stdin"`. */
type ScriptSource = number | "stdin"

/** Gives nothing if the shell's name at `args[name]` is a mere argument, or if that shell runs a file. */
const sourceFor = (args: ReadonlyArray<string>, name: number): ScriptSource | undefined => {
  // Each action of `find` is a command of its own.
  const start = args.findLastIndex((word, index) => index < name && /^-(?:exec|ok)(?:dir)?$/.test(word)) + 1
  const before = args.slice(start, name)
  if (runsTextTool(before)) return undefined
  let flags = ""
  let at = name + 1
  for (let option = args[at]; option !== undefined && /^[-+]/.test(option); option = args[at]) {
    if (!option.startsWith("--")) flags += option
    at += /^[-+][a-zA-Z]*[oO]$|^--(?:rc|init-)file$/.test(option) ? 2 : 1
  }
  if (flags.includes("c")) return at
  if (flags.includes("s")) return "stdin"
  // Any program may be a wrapper, so the name is a mere argument only where it is the value of an option.
  const isWrapped = unknownProgram.test(before[0] ?? "") || before.some((word) => wrapper.test(word))
  const isOptionValue = !isWrapped && before.at(-1)?.startsWith("-") === true
  return !isOptionValue && at >= args.length ? "stdin" : undefined
}

const sourcesIn = (args: ReadonlyArray<string>): ReadonlyArray<ScriptSource> =>
  args.flatMap((word, index) => (isShell(word) ? (sourceFor(args, index) ?? []) : []))

/** Whether `args[at]` is the script of a shell. `args` begin with the command's name. */
export const isScriptArgument = (args: ReadonlyArray<string>, at: number): boolean => sourcesIn(args).includes(at)

/** Only the first shell counts, since the second name in `sh -c SCRIPT sh` is just that script's `$0`. */
export const runsItsInput = (args: ReadonlyArray<string>): boolean =>
  sourcesIn(args)[0] === "stdin" || ((args[0] === "." || args[0] === "source") && args[1] === "/dev/stdin")
