// What a session's commands have changed in their shell. It holds only changes, so that all else comes afresh from
// each command's own environment. In every string here, a character stands for one byte.
import type { Report } from "../../model/session.ts"

export interface State {
  /** There is none until the session's first bash has reported it. */
  readonly folder: string | undefined
  /** The `declare` command of each variable, or `undefined` for one that was unset. */
  readonly variables: ReadonlyMap<string, string | undefined>
  /** The commands that turn the shell's own options into the session's. */
  readonly options: ReadonlyArray<string>
  /** These are as bash prints them. */
  readonly umask: string
  readonly stack: string
  readonly args: string
  readonly aliases: string
  readonly functions: string
  /** The last exit code, for `$?`. */
  readonly status: number
}

/** A script's bash does not expand aliases unless it is told to. */
export const initialState: State = {
  folder: undefined,
  variables: new Map(),
  options: ["shopt -s expand_aliases"],
  umask: "",
  stack: "",
  args: "",
  aliases: "",
  functions: "",
  status: 0,
}

/** These belong to one process, or are kept by bash itself. The folder, its stack and the aliases have parts of their own. */
const notCarried =
  /^(?:_|__custody_(?!value_).*|EFFECT_CUSTODY_JOBS|BASH(?:OPTS|PID)|BASH_(?:ALIASES|ARG[CV]0?|CMDS|COMMAND|EXECUTION_STRING|LINENO|MONOSECONDS|REMATCH|SOURCE|SUBSHELL|TRAPSIG|VERSINFO|XTRACEFD)|COPROC(?:_PID)?|DIRSTACK|EPOCH(?:REALTIME|SECONDS)|E?UID|FUNCNAME|GROUPS|HISTCMD|LINENO|PIPESTATUS|PPID|PWD|S?RANDOM|SECONDS|SHELLOPTS)$/

/** Cuts the output of `declare -p` at the newlines that are outside quotes, and gives each command by its variable. */
const declarationsIn = (listing: string): Map<string, string> => {
  const declarations = new Map<string, string>()
  let [start, quote] = [0, ""]
  for (const { 0: token, index } of listing.matchAll(/\\[^]|["'\n]/g)) {
    if (token === quote) quote = ""
    else if (quote === "" && (token === '"' || token === "'")) quote = token
    else if (quote === "" && token === "\n") {
      const declaration = listing.slice(start, index)
      const name = /^declare -\S+ ([A-Za-z_]\w*)(?:=|$)/.exec(declaration)?.[1]
      if (name !== undefined && !notCarried.test(name)) declarations.set(name, declaration)
      start = index + 1
    }
  }
  return declarations
}

const without = (flags: RegExp, declaration: string): string =>
  declaration.replace(/^declare -(\S+)/, (_, own: string) => `declare -${own.replace(flags, "") || "-"}`)

/** The global variables after the command. `null` stands for one that a local variable still hides. */
const globalsIn = ({ variables, uncovered, caller }: Report): ReadonlyMap<string, string | null> => {
  if (caller === "") return declarationsIn(variables)
  const isMarked = (declaration: string): boolean => /^declare -\w*t/.test(declaration)
  const hidden = declarationsIn(uncovered)
  const globalOf = (name: string, declaration: string): string | null => {
    if (isMarked(declaration)) return without(/t/, declaration)
    const below = hidden.get(name) ?? ""
    // Marking has declared the name of each local variable, so one without a value may not have existed.
    return isMarked(below) && below.includes("=") ? without(/[rt]/g, below) : null
  }
  return new Map([...declarationsIn(variables)].map(([name, declaration]) => [name, globalOf(name, declaration)]))
}

/** The variables that the command has changed. */
const changedVariables = (report: Report): Map<string, string | undefined> => {
  const [before, after] = [declarationsIn(report.variablesBefore), globalsIn(report)]
  const changes = new Map<string, string | undefined>()
  for (const name of before.keys()) if (!after.has(name)) changes.set(name, undefined)
  for (const [name, declaration] of after)
    if (declaration !== null && declaration !== before.get(name)) changes.set(name, declaration)
  return changes
}

const optionCommands = (before: string, after: string, turnOn: string, turnOff: string): ReadonlyArray<string> => {
  const [was = [], is = []] = [before, after].map((list) => list.split(":").filter(Boolean))
  return [
    ...is.filter((name) => !was.includes(name)).map((name) => `${turnOn} ${name}`),
    ...was.filter((name) => !is.includes(name)).map((name) => `${turnOff} ${name}`),
  ]
}

/** What the command was given. */
export interface Given {
  readonly state: State
  /** These options were for that command alone. */
  readonly strict: boolean
  readonly hasOwnFolder: boolean
}

/** Adds a command's changes to the present state, which another command may have changed since that one began. */
export const withChanges = (present: State, given: Given, report: Report): State => {
  const changes = changedVariables(report)
  const isStrictOption = (command: string): boolean => given.strict && /^set .o (?:errexit|pipefail)$/.test(command)
  const options = [
    ...given.state.options.filter(isStrictOption),
    ...optionCommands(report.setBefore, report.set, "set -o", "set +o").filter((command) => !isStrictOption(command)),
    ...optionCommands(report.shoptBefore, report.shopt, "shopt -s", "shopt -u"),
  ]
  const latest = (part: "umask" | "stack" | "args" | "aliases" | "functions"): string =>
    report[part] === given.state[part] ? present[part] : report[part]
  const hasMoved = report.folder !== report.folderBefore || (given.hasOwnFolder && changes.has("OLDPWD"))
  const functions = latest("functions")
  // The values of an `sh` template are kept for as long as a function refers to them.
  const isNeeded = ([name]: readonly [string, unknown]): boolean =>
    !name.startsWith("__custody_value_") || functions.includes(name)
  return {
    folder: hasMoved || present.folder === undefined ? report.folder.slice(0, -1) : present.folder,
    variables: new Map([...present.variables, ...changes].filter(isNeeded)),
    options: options.join() === given.state.options.join() ? present.options : options,
    umask: latest("umask"),
    stack: latest("stack"),
    args: report.caller === "" ? latest("args") : present.args,
    aliases: latest("aliases"),
    functions,
    status: present.status,
  }
}
