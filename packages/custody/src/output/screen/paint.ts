// Turns the rows of a screen back into text and colour codes.
import type { IBuffer, IBufferLine } from "@xterm/headless"
import { Effect } from "effect"
import type { Secrets } from "../redact/Secrets.ts"
import { findCovers } from "./covers.ts"
import type { Pen } from "./internals.ts"
import { yieldIfBusy } from "../../model/yieldIfBusy.ts"

/** `base` is 30 for the text and 40 for the background. */
const colourCode = (base: number, colour: number, isRgb: boolean, isDefault: boolean): string => {
  if (isDefault) return ""
  if (isRgb) return `;${base + 8};2;${colour >> 16};${(colour >> 8) & 255};${colour & 255}`
  return colour < 16 ? `;${base + (colour < 8 ? colour : colour + 52)}` : `;${base + 8};5;${colour}`
}

/** The sequence that sets this pen, whatever the pen was before. */
export const styleOf = (pen: Pen): string => {
  const underline = pen.getUnderlineStyle() > 1 ? `;4:${pen.getUnderlineStyle()}` : ";4"
  const codes = [
    pen.isBold() && ";1",
    pen.isDim() && ";2",
    pen.isItalic() && ";3",
    pen.isUnderline() && underline,
    pen.isBlink() && ";5",
    pen.isInverse() && ";7",
    pen.isInvisible() && ";8",
    pen.isStrikethrough() && ";9",
    pen.isOverline() && ";53",
    colourCode(30, pen.getFgColor(), pen.isFgRGB(), pen.isFgDefault()),
    colourCode(40, pen.getBgColor(), pen.isBgRGB(), pen.isBgDefault()),
  ]
  return `\x1b[0${codes.filter(Boolean).join("")}m`
}

/** Characters that could join a neighbour, although they had a cell to themselves. Any escape keeps them apart. */
const joinsBefore = /^[\p{M}\p{Cf}\p{RI}\p{EMod}\p{Lm}\u0e33\u0eb3\u1100-\u11ff\ud7b0-\ud7ff]/u
const joinsAfter = /[\p{Cf}\u1100-\u11ff]$/u

export interface Painting {
  /** Draws the rows from the cursor down, on a blank screen. */
  readonly rows: string
  /** Each row by itself, which draws it from the first column of a blank row. */
  readonly each: ReadonlyArray<string>
  /** Draws again the character in the last column of the cursor's row, if there is one. */
  readonly lastCharacter: string | undefined
}

/** Paints the rows of a screen from `first` on, where 0 is the oldest row of its scrollback, cut after `cols` columns. */
export const paint = Effect.fnUntraced(function* (
  page: IBuffer,
  allCols: number,
  first: number,
  secrets: Secrets,
  cols: number = allCols,
): Effect.fn.Return<Painting> {
  const covers = yield* findCovers(page, allCols, secrets)
  const cell = page.getNullCell() as Pen
  const plain = "\x1b[0m"
  let lastCharacter: string | undefined

  /** Also gives the column after the row's last character. */
  const paintRow = (line: IBufferLine, y: number): readonly [string, number] => {
    const cover = covers[y]
    const parts: Array<string> = []
    let [fg, bg, underline, style] = [0, 0, 0, plain]
    let [blanks, offset, previous, reached] = [0, 0, "", 0]
    const skipBlanks = (x: number): void => {
      if (blanks > 0 && style !== plain) parts.push(`\x1b[${blanks}X`)
      if (blanks > 0 && x < cols) parts.push(`\x1b[${x + 1}G`)
      blanks = 0
    }
    for (let x = 0; x < cols && line.getCell(x, cell) !== undefined;) {
      const width = cell.getWidth() || 1
      const chars = x + width > cols ? "" : cell.getChars()
      if (cell.fg !== fg || cell.bg !== bg || cell.getUnderlineStyle() !== underline) {
        skipBlanks(x)
        ;[fg, bg, underline, style] = [cell.fg, cell.bg, cell.getUnderlineStyle(), styleOf(cell)]
        parts.push(style)
      }
      const covered = cover?.[offset] ?? 0
      if (cover !== undefined) offset += Buffer.byteLength(chars || " ")
      const shown = covered === 0 ? chars : String.fromCharCode(covered).padEnd(width, "*")
      if (shown === "") blanks += width
      else {
        skipBlanks(x)
        if (shown > "\u02ff" && joinsBefore.test(shown)) parts.push(style)
        else if (previous.length > 1 || previous > "\u02ff") parts.push(joinsAfter.test(previous) ? style : "")
        parts.push(shown)
        reached = x + width
        if (reached === cols && y === page.baseY + page.cursorY) lastCharacter = `\x1b[${x + 1}G${style}${shown}`
      }
      previous = shown
      x += width
    }
    skipBlanks(cols)
    return [parts.join("") + (style === plain ? "" : plain), reached]
  }

  const painted: Array<string> = []
  for (let y = first; y < page.length; y++) {
    const line = page.getLine(y)
    if (line === undefined) break
    const [row, reached] = paintRow(line, y)
    // A wrapped line is left to wrap again, so that it stays one line. That takes a character that does not fit.
    const next = page.getLine(y + 1)?.isWrapped === true ? page.getLine(y + 1)?.getCell(0) : undefined
    const isCovered = Boolean(covers[y + 1]?.[0])
    const wraps = next !== undefined && next.getCode() !== 0 && reached + (isCovered ? 1 : next.getWidth()) > cols
    painted.push(row, y === page.length - 1 ? "" : wraps ? plain : "\r\n")
    yield* yieldIfBusy
  }
  return { rows: painted.join(""), each: painted.filter((_, index) => index % 2 === 0), lastCharacter }
})
