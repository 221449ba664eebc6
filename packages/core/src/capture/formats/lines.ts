// Lines and places in a text, found without splitting it, since it may hold a hundred million line ends.
import type { Effect } from "effect"
import { inSlices } from "../../common/steps.ts"

const [LF, CR] = [0x0a, 0x0d]

const lineEndsIn = (text: string, from: number, to: number): number => {
  let count = 0
  for (let at = from; at < to; at++) {
    const code = text.charCodeAt(at)
    if (code === LF || (code === CR && text.charCodeAt(at + 1) !== LF)) count++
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
  readonly text: string
}

/** The first lines that are neither blank nor comments. */
export const linesOf = (text: string, most: number): Effect.Effect<ReadonlyArray<Line>> =>
  inSlices(function* () {
    const lines: Array<Line> = []
    const [blanks, rest] = [/\s{0,65536}/y, /[^\r\n]*/y]
    for (let at = 0, number = 1, turn = 1; at < text.length && lines.length < most; turn++) {
      const pattern = /\s/.test(text.charAt(at)) ? blanks : rest
      pattern.lastIndex = at
      pattern.test(text)
      const end = pattern.lastIndex
      if (pattern === blanks) number += lineEndsIn(text, at, end)
      else if (text[at] !== "#" && !text.startsWith("//", at)) lines.push({ number, text: text.slice(at, end) })
      if (turn % 64 === 0 || end - at > 1024) yield
      at = end
    }
    return lines
  })
