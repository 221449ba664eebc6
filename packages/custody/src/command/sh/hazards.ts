// The places where a shell evaluates text that it has already expanded, so that no quoting keeps a value from running.
import { isScriptArgument, runsItsInput } from "./nestedShells.ts"
import type { Construct, Placement, Site } from "./placement.ts"
import type { SimpleCommand } from "./words.ts"

export interface Hazard {
  /** What to call the place in an error. */
  readonly place: string
  /** Whether a whole number is safe there all the same. */
  readonly takesNumbers: boolean
}

const SCRIPT = "an argument that the shell runs as script"
const NESTED = "another shell's script"
const ARITHMETIC = "arithmetic"
const NAME = "a variable's name"

const hazardousConstructs: Partial<Record<Construct, Hazard>> = {
  arithmetic: { place: ARITHMETIC, takesNumbers: true },
  expansion: { place: "a ${…} expansion", takesNumbers: true },
  delimiter: { place: "a here-document's delimiter", takesNumbers: false },
  escape: { place: 'the place right after a "\\" or a "$"', takesNumbers: false },
}

const keyword = /^(?:[!{]|if|then|elif|else|do|while|until|time|coproc|builtin|command|exec|-p|--)$/
const assignment = /^\w+(?:\[.*\])?\+?=/s

/** The words from the command's name on. */
const argumentsOf = ({ words }: SimpleCommand): SimpleCommand["words"] => {
  const plain = words
    .filter(({ redirection }) => redirection === undefined)
    .slice(words[0]?.text === "function" ? 2 : 0)
  const name = plain.findIndex(({ text }) => !keyword.test(text) && !assignment.test(text))
  return name < 0 ? [] : plain.slice(name)
}

/** `args` start at the name, and the hole is in `args[at]`, after the text `before`. */
type ArgumentRule = (args: ReadonlyArray<string>, at: number, before: string) => string | undefined

const declaration: ArgumentRule = (args, _, before) =>
  args.some((text) => /^-\w*[inaA]/.test(text)) ? ARITHMETIC : before.includes("=") ? inAssignment(before) : NAME

const afterOption =
  (option: RegExp): ArgumentRule =>
  (args, at) =>
    option.test(args[at - 1] ?? "") ? NAME : undefined

const comparison = /^-(?:eq|ne|[lg][te])$/

const builtins: ReadonlyArray<readonly [name: RegExp, rule: ArgumentRule]> = [
  [/^(?:eval|trap|alias|compgen|complete|bind|fc)$/, () => SCRIPT],
  [/^let$/, () => ARITHMETIC],
  [/^(?:declare|typeset|local|readonly)$/, declaration],
  [/^export$/, (_, __, before) => inAssignment(before)],
  [/^(?:unset|mapfile|readarray)$/, () => NAME],
  [/^(?:printf|test|\[|\[\[)$/, afterOption(/^-v$/)],
  [/^wait$/, afterOption(/^-\w*p$/)],
  [/^read$/, (args, at) => (/^-\w*[dinNptu]$/.test(args[at - 1] ?? "") ? undefined : NAME)],
  [
    /^\[\[$/,
    (args, at) => ([args[at - 1], args[at + 1]].some((text) => comparison.test(text ?? "")) ? ARITHMETIC : undefined),
  ],
]

const inAssignment = (before: string): string | undefined => {
  if (/^\w+\[[^\]]*$|^(?:OPTIND|S?RANDOM|HISTCMD|SECONDS)\+?=/.test(before)) return ARITHMETIC
  return /^(?:PS[0-4]|PROMPT_COMMAND|BASH_ENV)\+?=/.test(before) ? SCRIPT : undefined
}

const textsOf = (command: SimpleCommand): ReadonlyArray<string> => argumentsOf(command).map(({ text }) => text)

const hazardAt = ({ word, before }: Site): string | undefined => {
  const { command, redirection } = word
  if (command.isList) return /^\[[^\]]*$/.test(before) ? ARITHMETIC : undefined
  if (redirection?.endsWith("&")) return "a descriptor's number"
  const args = textsOf(command)
  const downstream = command.pipeline.slice(command.pipeline.indexOf(command))
  const becomesInput =
    redirection === undefined ? /^(?:echo|printf)$/.test(args[0] ?? "") : redirection.startsWith("<<")
  if (becomesInput && downstream.some((next) => runsItsInput(textsOf(next)))) return NESTED
  if (redirection !== undefined) return undefined

  const at = argumentsOf(command).indexOf(word)
  if (at <= 0) return inAssignment(before)
  if (isScriptArgument(args, at)) return NESTED
  return builtins.flatMap(([name, rule]) => (name.test(args[0] ?? "") ? (rule(args, at, before) ?? []) : []))[0]
}

/** Why a value would not stay text at this place, if it would not. */
export const hazardOf = ({ constructs, sites }: Placement): Hazard | undefined => {
  const innermost = constructs.at(-1)
  if (innermost === "comment") return undefined
  if (innermost === "quoted heredoc") return { place: "a here-document whose delimiter is quoted", takesNumbers: false }
  const place = sites.map(hazardAt).find((found) => found !== undefined)
  const [hazard] = constructs.toReversed().flatMap((construct) => hazardousConstructs[construct] ?? [])
  return hazard ?? (place === undefined ? undefined : { place, takesNumbers: true })
}
