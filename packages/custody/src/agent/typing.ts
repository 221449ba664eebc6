// What a shell would make of the keystrokes sent to a terminal, as far as that can be told from the keystrokes.
import { normalizeKey } from "../model/keyNames.ts"

/** Text, and then named keys. */
export interface Keystrokes {
  readonly text?: string | undefined
  readonly keys?: ReadonlyArray<string> | undefined
}

/** What earlier input has left on a terminal. */
export interface TypingState {
  /** The line that has no Enter yet. It has been checked as it stands. */
  readonly line: string
  /** False once the terminal may hold something other than `line`, such as half a quotation. It then stays false. */
  readonly certain: boolean
}

export const nothingTyped: TypingState = { line: "", certain: true }

export interface TypedLines {
  /** The host checks each as a command. An unfinished line is included, since the end of input would run it. */
  readonly lines: ReadonlyArray<string>
  /** Whether these lines are all that the input could run, provided that each parses by itself. */
  readonly certain: boolean
  readonly after: TypingState
}

const INTERRUPT = "\x03"
const END_OF_FILE = "\x04"
const BACKSPACE = "\x7f"
const KILL_LINE = "\x15"
/** Stands for every key that moves, completes or recalls. */
const OTHER = "\0"

const named = new Map([
  ["Enter", "\n"],
  ["Space", " "],
  ["Backspace", BACKSPACE],
  ["Ctrl+C", INTERRUPT],
  ["Ctrl+D", END_OF_FILE],
  ["Ctrl+U", KILL_LINE],
  ["Ctrl+J", "\n"],
  ["Ctrl+M", "\n"],
])

const characterOf = (key: string): string => named.get(normalizeKey(key) ?? key) ?? (/^.$/su.test(key) ? key : OTHER)

/** Each of these can make a typed line mean something other than it would as a script. */
const ambiguities = [
  /\\$/, // continues on the next line
  /(?<!<)<<(?!<)/, // turns the next lines into a here-document, where quotes do not stop substitution
  /![^\s=]|^\s*\^/, // expands history
  /(?:^|[\s;&|()<>])#/, // starts no comment in an interactive zsh
  /(?<![\w-])\w+(?:\[.*\])?[:+]?=/, // sets a variable, such as PROMPT_COMMAND, which the host does not check
  /(?<![\w-])(?:declare|typeset|export|readonly|local|for|select)\s/, // does the same under any spelling
  /(?<![\w-])(?:read|readarray|mapfile|printf)\s/, // can set the variable that it is given
]

/** In the C locale, readline takes the bytes of any other character for editing keys. */
const beyondAscii = /[^\0-\x7f]/

/** The text as it is sent to a terminal, where Enter is a carriage return. */
export const asTerminalInput = (text: string): string => text.replace(/\r?\n/g, "\r")

/** Pipes have no keys: a carriage return, Ctrl+C or Ctrl+D in the text arrives as part of a word. */
const received = (text: string, pty: boolean): string =>
  pty ? asTerminalInput(text).replaceAll("\r", "\n") : text.replace(/[\x03\x04]/g, OTHER)

/** Works out the lines that some keystrokes make, given what was typed before. */
export const linesTyped = (before: TypingState, { text = "", keys = [] }: Keystrokes, pty: boolean): TypedLines => {
  const input = received(text, pty) + keys.map(characterOf).join("")
  // Ctrl+C and Ctrl+D add nothing to what was approved before, and must work whatever the terminal holds.
  if (/^[\x03\x04]*$/.test(input)) {
    const certain = before.certain && (input === "" || before.line === "")
    return { lines: [], certain: true, after: { line: before.line, certain } }
  }

  const lines = new Set<string>()
  let { line, certain } = before
  for (const character of input) {
    if (character === "\n") {
      lines.add(line)
      line = ""
    } else if (!/\p{Cc}/u.test(character)) line += character
    else if (line !== "" || (character !== INTERRUPT && character !== END_OF_FILE)) {
      // The likeliest effect is still checked, so that a deny rule refuses what it can without a question.
      certain = false
      if (character === BACKSPACE || character === "\b") line = line.slice(0, -1)
      else if (character === KILL_LINE || character === INTERRUPT) line = ""
      else if (character === "\t") line += " "
    }
  }
  lines.add(line)
  if (input === "\n") lines.delete(before.line)
  const commands = [...lines].filter((command) => command.trim() !== "")
  certain &&= !commands.some((command) => ambiguities.some((pattern) => pattern.test(command)))
  certain &&= !(pty && beyondAscii.test(input))
  return { lines: commands, certain, after: { line, certain } }
}

/** The input on one line, for the user to approve. Nothing in it is invisible. */
export const describeKeystrokes = (before: TypingState, { text = "", keys = [] }: Keystrokes): string =>
  (before.line + text + keys.map((key) => `<${key}>`).join("")).replace(/[\p{C}\p{Zl}\p{Zp}]/gu, (character) =>
    character === "\n" ? "<Enter>" : `<U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}>`,
  )
