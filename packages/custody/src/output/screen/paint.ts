// Turns the rows of a screen back into text and colour codes.
import type { IBuffer, IBufferLine } from "@xterm/headless"
import { Effect } from "../../effect.ts"
import type { Secrets } from "../redact/Secrets.ts"
import { maskCells } from "./maskCells.ts"
import type { CellStyle } from "./internals.ts"
import { yieldIfBusy } from "../../model/yieldIfBusy.ts"

/** `base` is 30 for the text and 40 for the background. */
const colourCode = (base: number, colour: number, isRgb: boolean, isDefault: boolean): string => {
  if (isDefault) return ""
  if (isRgb) return `;${base + 8};2;${colour >> 16};${(colour >> 8) & 255};${colour & 255}`
  return colour < 16 ? `;${base + (colour < 8 ? colour : colour + 52)}` : `;${base + 8};5;${colour}`
}

/** The sequence that sets this style, whatever the style was before. */
export const styleOf = (style: CellStyle): string => {
  const underline = style.getUnderlineStyle() > 1 ? `;4:${style.getUnderlineStyle()}` : ";4"
  const codes = [
    style.isBold() && ";1",
    style.isDim() && ";2",
    style.isItalic() && ";3",
    style.isUnderline() && underline,
    style.isBlink() && ";5",
    style.isInverse() && ";7",
    style.isInvisible() && ";8",
    style.isStrikethrough() && ";9",
    style.isOverline() && ";53",
    colourCode(30, style.getFgColor(), style.isFgRGB(), style.isFgDefault()),
    colourCode(40, style.getBgColor(), style.isBgRGB(), style.isBgDefault()),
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
  const masks = yield* maskCells(page, allCols, secrets)
  const cell = page.getNullCell() as CellStyle
  const plain = "\x1b[0m"
  let lastCharacter: string | undefined

  /** Also gives the column after the row's last character. */
  const paintRow = (line: IBufferLine, y: number): readonly [string, number] => {
    const rowMask = masks[y]
    const parts: Array<string> = []
    let [fg, bg, underline, style] = [0, 0, 0, plain]
    let blanks = 0
    let offset = 0
    let previous = ""
    let reached = 0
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
      const maskCode = rowMask?.[offset] ?? 0
      if (rowMask !== undefined) offset += Buffer.byteLength(chars || " ")
      const shown = maskCode === 0 ? chars : String.fromCharCode(maskCode).padEnd(width, "*")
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
    // A wrapped line gets no line end, so that it wraps again and stays one line. That works only if the next character
    // does not fit.
    const next = page.getLine(y + 1)?.isWrapped === true ? page.getLine(y + 1)?.getCell(0) : undefined
    const isMasked = Boolean(masks[y + 1]?.[0])
    const wraps = next !== undefined && next.getCode() !== 0 && reached + (isMasked ? 1 : next.getWidth()) > cols
    painted.push(row, y === page.length - 1 ? "" : wraps ? plain : "\r\n")
    yield* yieldIfBusy
  }
  return { rows: painted.join(""), each: painted.filter((_, index) => index % 2 === 0), lastCharacter }
})
