// Lines and places in a text, found without splitting it, since it may hold a hundred million line ends.
import type { Steps } from "../../model/steps.ts"
import type { Pieces } from "./pieces.ts"

const [LF, CR] = [0x0a, 0x0d]

/** `previous` is the character before the whole text. */
const lineEndsIn = (text: string, from: number, to: number, previous: number = 0): number => {
  let count = 0
  for (let at = from, last = from > 0 ? text.charCodeAt(from - 1) : previous; at < to; at++) {
    const code = text.charCodeAt(at)
    if (code === CR || (code === LF && last !== CR)) count++
    last = code
  }
  return count
}

/** Such as "line 3, column 5". */
export const placeIn = (text: string, offset: number): string => {
  const before = text.slice(0, offset)
  const start = Math.max(before.lastIndexOf("\n"), before.lastIndexOf("\r")) + 1
  return `line ${lineEndsIn(before, 0, offset) + 1}, column ${offset - start + 1}`
}

export interface Line {
  readonly number: number
  readonly text: Pieces
}

/** The lines that are neither blank nor comments, with `undefined` wherever their reader could pause. */
type Lines = Generator<Line | undefined, void>

const isWanted = ([first = "", second = ""]: Pieces): boolean =>
  !first.startsWith("#") && !(first === "/" ? first + second : first).startsWith("//")

export function* linesOf(text: Pieces): Lines {
  const [blanks, rest] = [/\s*/y, /[^\r\n]*/y]
  let [number, previous] = [1, 0]
  let line: Array<string> = []
  for (const piece of [...text, "\n"]) {
    for (let at = 0; at < piece.length; at = rest.lastIndex) {
      if (line.length === 0) {
        blanks.lastIndex = at
        blanks.test(piece)
        number += lineEndsIn(piece, at, blanks.lastIndex, previous)
        if ((at = blanks.lastIndex) === piece.length) break
      }
      rest.lastIndex = at
      rest.test(piece)
      line.push(piece.slice(at, rest.lastIndex))
      if (rest.lastIndex === piece.length) break
      if (isWanted(line)) yield { number, text: line }
      line = []
    }
    previous = piece.charCodeAt(piece.length - 1)
    yield
  }
}

export function* nextOf(lines: Lines): Steps<Line | undefined> {
  for (let next = lines.next(); next.done !== true; next = lines.next()) {
    if (next.value !== undefined) return next.value
    yield
  }
  return undefined
}

export function* hasMoreLines(text: Pieces, most: number): Steps<boolean> {
  let count = 0
  for (const line of linesOf(text)) {
    if (line === undefined) yield
    else if (++count > most) return true
  }
  return false
}
