// The bash that goes around a session's command. It restores the state, runs the command, and reports the state after it.
// The user's functions may have any name, so from their definition on, each command here begins with `builtin`.
import { asBytes } from "../../model/rawNames.ts"
import { needs, noFolder, partsAfter, reportFd, stateFd } from "../../model/session.ts"
import { singleQuoted, strictOptions } from "../Command.ts"
import type { State } from "./State.ts"

/**
 * The report's pipe moves to a number that scripts do not use. While the command runs, bash itself keeps it aside, where
 * no program inherits it: redirecting `pipe` from `spare` makes it save a copy at the next number after that.
 */
const [pipe, spare, saved] = [46, 47, 48]

const allNames = Array.from(
  "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_",
  (initial) => `"\${!${initial}@}"`,
).join(" ")

/**
 * If the command ends within a function, local variables are still in view. So the global ones are marked with `t`. To
 * uncover those that a local one hides, they are then made read-only, and all else is unset once for each function.
 */
const inFunction = "[[ -z ${FUNCNAME[1]-} ]] ||"
const markGlobals = `${inFunction} builtin declare -gt -- ${allNames}`
const uncoverGlobals =
  `${inFunction} { builtin set +e +o posix -- ${allNames}; builtin declare -gr -- "$@"; ` +
  `for __custody_frame in "\${FUNCNAME[@]}"; do builtin unset -v "$@"; done; builtin declare -p; }`

const end = String.raw`builtin printf '\0'`

const printers = {
  caller: 'builtin printf %s "${FUNCNAME[1]-}"',
  set: 'builtin printf %s "$SHELLOPTS"',
  shopt: 'builtin printf %s "$BASHOPTS"',
  folder: "builtin pwd -L",
  umask: "builtin umask",
  // Some bytes in IFS make bash split this array even within quotes.
  stack: `builtin local IFS=' '; builtin printf '%q\\n' "\${DIRSTACK[@]}"`,
  args: "builtin printf ' %q' - \"$@\"",
  aliases: "builtin alias -p",
  functions: "builtin declare -f",
  variables: "builtin declare -p",
  uncovered: uncoverGlobals,
}

const printing = (commands: ReadonlyArray<string>): string => commands.map((command) => `${command}; ${end}; `).join("")

const reportBefore = (...parts: ReadonlyArray<string>): string => `{ ${printing(parts)}} >&${saved}`

/** It leaves itself out of the functions. */
const saveFunction = `__custody_save() {
builtin unset -f __custody_save __custody_status
${markGlobals}
${printing(partsAfter.map((part) => printers[part]))}
}`

/** It runs when the command is over, and as the trap for `exit`, whichever comes first. */
const reportAfter =
  `[[ \${__custody_end+x} ]] || { __custody_end=$__custody_last; builtin trap - DEBUG RETURN; ` +
  `__custody_save "$@" >&${saved} || __custody_save "$@" >&${pipe} || builtin :; builtin set +x; }`

export interface Restoring {
  readonly state: State
  /** Where the command runs, as bytes. */
  readonly folder: string | undefined
  /** The variables that the command's own `env` sets or unsets. */
  readonly own: ReadonlySet<string>
  /** What `preferLocal` puts before the PATH. */
  readonly localPath: string
  readonly strict: boolean
  /** Whether the job has a pipe for a report, and whether the command's changes go there. */
  readonly reports: "nothing" | "folder" | "changes"
}

/** Within `declare`, bash 5.1 drops some control characters from the members of an array. */
const assignedApart = (declaration: string): string =>
  declaration.replace(/^declare -([aA])(\w*) (\w+)(=\(.*)/s, "declare -$1 $3; $3$4; declare -$1$2 $3")

const traces = "set -o xtrace"

/** The script that the command's bash reads from `stateFd`. */
export const restoreScript = ({ state, folder, own, localPath, strict, reports }: Restoring): Buffer => {
  const variables = [...state.variables].filter(([name]) => !own.has(name))
  const posix = variables.find(([name]) => name === "POSIXLY_CORRECT")?.[1]
  const [, ...stack] = state.stack.trimEnd().split("\n")
  const options = [...state.options.filter((command) => command !== traces), ...(strict ? [strictOptions] : [])]
  const cannotEnter = `The command did not run, because it cannot enter its folder, ${folder}.`
  const lines = [
    folder !== undefined &&
      `cd -- ${singleQuoted(folder)} 2>/dev/null || { printf '%s\\n' ${singleQuoted(cannotEnter)} >&2; ` +
        `${reports === "nothing" ? "" : `printf '${noFolder}' >&${saved}; `}exit 126; }`,
    // Some variables switch options, so the shell's own are noted first.
    reports === "changes" && reportBefore(printers.set, printers.shopt),
    ...stack.toReversed().map((entry) => `pushd -n -- ${entry} >/dev/null`),
    state.umask !== "" && `umask ${state.umask}`,
    state.args !== "" && `set -- ${state.args}; shift`,
    ...variables.map(([name, declaration = ""]) => `unset -v ${name}; ${assignedApart(declaration)}`),
    localPath !== "" && `PATH=${singleQuoted(asBytes(localPath))}$PATH`,
    // This also shows whether a command has asked for the very folder that it was given.
    folder !== state.folder && `OLDPWD=${singleQuoted(state.folder ?? "")}`,
    reports === "changes" && reportBefore(printers.folder, printers.variables),
    // This variable turns on POSIX mode, which refuses the names of some functions that were defined before it.
    posix !== undefined && "unset -v POSIXLY_CORRECT",
    reports === "changes" &&
      `${saveFunction}\ntrap ${singleQuoted(`{ __custody_last=$?; ${reportAfter}; } >/dev/null 2>&1`)} EXIT`,
    `__custody_status() { builtin return ${state.status}; }`,
    // A function may have been defined with `extglob` on. Aliases come after it, since it has been expanded already.
    state.functions !== "" &&
      `shopt -q extglob && __custody_glob=-s || __custody_glob=-u; shopt -s extglob\n` +
        `eval ${singleQuoted(state.functions)}; builtin shopt "$__custody_glob" extglob`,
    posix !== undefined && `builtin ${posix}`,
    state.aliases !== "" && `builtin eval ${singleQuoted(`builtin alias ${aliasWords(state.aliases)}`)}`,
    ["__custody_state=restored", ...options.map((command) => `builtin ${command} || builtin :`)].join("; "),
  ]
  return Buffer.from(lines.filter(Boolean).join("\n"), "latin1")
}

/** Turns the commands that `alias -p` prints into the arguments of one. A newline within quotes is part of a value. */
const aliasWords = (listing: string): string =>
  `-- ${listing.replace(/'[^']*'|\\'|(?:^|\n)alias (?:-- )?/g, (token) => (/^\n?alias/.test(token) ? " " : token))}`

/** Restores the state, and runs the command. It stays on line 1, so that bash counts the command's lines as it would without us. */
const restored = (command: string, { reports }: Restoring): string => {
  const isLost = `|| { echo "The state did not reach this command. ${needs}" >&2; exit 126; }`
  const read = `IFS= LC_ALL=C read -r -N 2000000000 -u ${stateFd} __custody_state 2>/dev/null; [[ $__custody_state ]] ${isLost}`
  const run = `eval "$__custody_state"; [[ $__custody_state = restored ]] ${isLost}; ${command}`
  if (reports === "nothing") return `${read}; exec ${stateFd}<&-; ${run}`
  const move = `exec ${stateFd}<&- ${pipe}>&${reportFd} ${reportFd}>&- ${spare}</dev/null ${saved}>&- ${isLost}`
  return `${read}; ${move}; { exec ${pipe}<&- ${spare}<&-; ${run}; } ${pipe}<&${spare}`
}

/** Runs a script that is in the variable. Where the session traces commands, ours are not among them. */
export const runScript = (variable: string, restoring: Restoring, assignments: string): string => {
  const status = "__custody_status && builtin :"
  const tracing = restoring.state.options.includes(traces) ? `{ builtin set -x; ${status}; } 2>/dev/null; ` : ""
  const run = restored(`${assignments}${status}; builtin eval "${tracing}\${${variable}}"`, restoring)
  if (restoring.reports !== "changes") return run
  return `${run}; { __custody_last=$?; ${reportAfter}; } >/dev/null 2>&1; builtin exit "$__custody_end"`
}

/** Runs the program and the arguments that are in the variables, in the place of bash. */
export const runProgram = (variables: ReadonlyArray<string>, restoring: Restoring): string =>
  restored(`builtin exec -- ${variables.map((variable) => `"\${${variable}}"`).join(" ")}`, restoring)

/**
 * A terminal or a pipeline has no further pipes. There a first bash gets the state in these variables, and at once
 * replaces itself with one that has it on `stateFd`, so that the environment of no lasting process shows it.
 */
export const passOnScript = (variables: ReadonlyArray<string>): string =>
  `__custody_state=${variables.map((name) => `\${${name}}`).join("")}; unset ${variables.join(" ")}; ` +
  `exec "$@" ${stateFd}< <(printf %b "$__custody_state")`

/** The bytes as text that `printf %b` turns back into them. */
export const escaped = (bytes: Buffer): string =>
  bytes.toString("latin1").replace(/[^\n -[\]-~]/g, (byte) => `\\x${byte.charCodeAt(0).toString(16).padStart(2, "0")}`)
