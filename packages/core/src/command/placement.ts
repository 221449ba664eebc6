// Reads a shell script just far enough to tell where each of its holes stands. Values never enter the script's text,
// so a misreading can spoil a value's quoting, but cannot make the parser run it.

/** Marks a hole in the script. A script cannot hold this character otherwise. */
export const hole = "\0"

export interface Placement {
  readonly quoting: "bare" | "double" | "single" | "ansi" | "comment"
  /** Set if the shell would not take the value as text here: what to call this place in an error. */
  readonly unsafe?: string | undefined
  /** Whether a whole number is safe there all the same. */
  readonly numeric?: boolean | undefined
}

type Kind = "commands" | "backticks" | "double" | "single" | "ansi" | "comment" | "arithmetic" | "expansion" | "heredoc"

interface Frame {
  readonly kind: Kind
  /** The text that ends it. */
  readonly closer: string
  /** Where its current simple command starts. */
  commandStart: number
  /** A here-document whose delimiter is quoted, and which so expands nothing. */
  readonly literal?: boolean
}

const openers: ReadonlyArray<readonly [opener: string, kind: Kind, closer: string, inQuotes: boolean]> = [
  ["$((", "arithmetic", "))", true],
  ["$[", "arithmetic", "]", true],
  ["$(", "commands", ")", true],
  ["${", "expansion", "}", true],
  ["`", "backticks", "`", true],
  ["$'", "ansi", "'", false],
  ["'", "single", "'", false],
  ['"', "double", '"', false],
  ["((", "arithmetic", "))", false],
  ["(", "commands", ")", false],
]

const heredoc = /<<(?!<)-?[ \t]*((?:'[^']*'|"[^"]*"|\\.|[^\s;&|<>()])+)/y
const prefix = String.raw`^\s*(?:(?:[!{]|if|then|elif|else|do|while|until|time|builtin|command|\w+=\S*)\s+)*`
const word = String.raw`(?:"[^"]*"|'[^']*'|[^\s"'])*(?:"[^"]*|'[^']*)?$`

/** Commands that parse or evaluate an argument, matched against a simple command up to the hole. */
const evaluators: ReadonlyArray<readonly [pattern: RegExp, name: string, numeric: boolean]> = [
  [new RegExp(String.raw`${prefix}(?:eval|trap|alias)\s`), "an argument that the shell runs as script", true],
  [
    new RegExp(String.raw`(?:^|[\s/])(?:ba|da|k|z)?sh\s+(?:-\S+\s+)*-[a-z]*c\s+${word}`),
    "another shell's script",
    true,
  ],
  [new RegExp(String.raw`${prefix}(?:let\s|(?:declare|typeset|local)\s+-\w*[inaA])`), "arithmetic", true],
  [
    new RegExp(String.raw`${prefix}(?:declare|typeset|local|readonly|unset)\s(?:.*\s)?[^\s=]*$`),
    "a variable's name",
    true,
  ],
  [new RegExp(String.raw`${prefix}(?:printf|test|\[\[?)\s+(?:!\s+)?-v\s*${word}`), "a variable's name", true],
  [new RegExp(String.raw`${prefix}read(?:\s+-[rse]+)*(?:\s+\w+)*\s+["']?$`), "a variable's name", true],
  [new RegExp(String.raw`(?:^|[\s/])(?:ba|da|k|z)?sh(?:\s+-[a-bd-z]+)*\s*<<`), "another shell's script", true],
  [new RegExp(String.raw`${prefix}\w+\[[^\]]*$`), "an array's subscript", true],
]

/** Both sides of a numeric comparison in `[[ ]]` are arithmetic, and so are the subscripts in `list=([…]=…)`. */
const isImplicitArithmetic = (script: string, at: number): boolean => {
  const [before, after] = [script.slice(0, at), script.slice(at + 1)]
  if (/=\((?:[^()]*\s)?\[[^\]\s]*$/.test(before)) return true
  if (before.lastIndexOf("[[") <= before.lastIndexOf("]]")) return false
  return /\s-(?:eq|ne|[lg][te])\s+\S*$/.test(before) || /^\S*\s+-(?:eq|ne|[lg][te])\s/.test(after)
}

const place = (script: string, at: number, stack: ReadonlyArray<Frame>): Placement => {
  const { kind, literal = false } = stack.at(-1) ?? { kind: "commands" }
  if (kind === "comment") return { quoting: "comment" }
  if (literal) return { quoting: "double", unsafe: "a here-document whose delimiter is quoted" }
  const quoting =
    kind === "single" || kind === "ansi" ? kind : kind === "double" || kind === "heredoc" ? "double" : "bare"
  if (stack.some((frame) => frame.kind === "arithmetic") || isImplicitArithmetic(script, at)) {
    return { quoting: kind === "arithmetic" ? "double" : quoting, unsafe: "arithmetic", numeric: true }
  }
  if (stack.some((frame) => frame.kind === "expansion")) return { quoting, unsafe: "a ${…} expansion", numeric: true }
  for (const frame of stack.filter(({ kind }) => kind === "commands" || kind === "backticks")) {
    const command = script.slice(frame.commandStart, at)
    const [, unsafe, numeric] = evaluators.find(([pattern]) => pattern.test(command)) ?? []
    if (unsafe !== undefined) return { quoting, unsafe, numeric }
  }
  return { quoting }
}

/** Where each hole stands, in order. */
export const placements = (script: string): ReadonlyArray<Placement> => {
  const found: Array<Placement> = []
  const outermost: Frame = { kind: "commands", closer: hole, commandStart: 0 }
  const stack = [outermost]
  let heredocs: Array<Frame> = []

  /** Handles what starts at this offset, and gives its length. */
  const step = (at: number): number => {
    const frame = stack.at(-1) ?? outermost
    const { kind, closer } = frame
    const character = script.charAt(at)
    if (character === hole) {
      found.push(place(script, at, stack))
      return 1
    }
    if (kind === "heredoc" && script[at - 1] === "\n") {
      const line = script.slice(at, script.indexOf("\n", at) + 1 || undefined)
      if (line.replace(/^\t*|\n$/g, "") === closer) {
        stack.pop()
        ;(stack.at(-1) ?? outermost).commandStart = at + line.length
        return line.length
      }
    }
    if (kind !== "heredoc" && script.startsWith(closer, at)) {
      stack.pop()
      return kind === "comment" ? 0 : closer.length
    }
    if (kind === "single" || kind === "comment" || frame.literal === true) return 1
    if ((character === "\\" || character === "$") && script[at + 1] === hole) {
      found.push({ quoting: "bare", unsafe: `a place right after "${character}"` })
      return 2
    }
    if (character === "\\") return 2
    if (kind === "ansi") return 1
    const quoted = kind === "double" || kind === "heredoc"
    const [opener, inner, innerCloser] =
      openers.find(([text, , , inQuotes]) => (inQuotes || !quoted) && script.startsWith(text, at)) ?? []
    if (opener !== undefined && inner !== undefined && innerCloser !== undefined) {
      stack.push({ kind: inner, closer: innerCloser, commandStart: at + opener.length })
      return opener.length
    }
    return kind === "commands" || kind === "backticks" ? stepInCommands(at, frame) : 1
  }

  const stepInCommands = (at: number, frame: Frame): number => {
    const character = script.charAt(at)
    if (script.startsWith("<<<", at)) return 3
    heredoc.lastIndex = at
    const [whole, delimiter] = heredoc.exec(script) ?? []
    if (whole !== undefined && delimiter !== undefined) {
      for (const _ of delimiter.matchAll(/\0/g)) found.push({ quoting: "bare", unsafe: "a here-document's delimiter" })
      const closer = delimiter.replace(/['"\\]/g, "")
      heredocs.push({ kind: "heredoc", closer, commandStart: at, literal: closer !== delimiter })
      return whole.length
    }
    if (character === "#" && /^[\s;&|(]?$/.test(script.charAt(at - 1))) {
      stack.push({ kind: "comment", closer: "\n", commandStart: at })
    } else if (character === "\n" && heredocs.length > 0) {
      stack.push(...heredocs.reverse())
      heredocs = []
    } else if (/[\n;&|)]/.test(character) && !/[<>]&|&>/.test(script.slice(at - 1, at + 2))) frame.commandStart = at + 1
    return 1
  }

  for (let at = 0; at < script.length;) at += step(at)
  return found
}
