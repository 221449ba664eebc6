// The colours and styles of the text on a screen.
import type { IBufferCell, IBufferLine, Terminal } from "@xterm/headless"
import { Effect, Equal } from "../../effect.ts"
import { colorNames, type StyledText } from "../../model/Screen.ts"
import { yieldIfBusy } from "../../model/yieldIfBusy.ts"
import type { Secrets } from "../redact/Secrets.ts"
import { maskCells } from "./maskCells.ts"

type Style = Omit<StyledText, "text" | "row" | "col">

interface Cell {
  readonly text: string
  readonly col: number
  /** Where its text begins in that of the row. */
  readonly offset: number
  readonly style: Style
}

const colorOf = (color: number, isDefault: boolean, isRgb: boolean): StyledText["color"] =>
  isDefault ? "default" : isRgb ? `#${color.toString(16).padStart(6, "0")}` : (colorNames[color] ?? color)

const styleOf = (cell: IBufferCell): Style => ({
  color: colorOf(cell.getFgColor(), cell.isFgDefault(), cell.isFgRGB()),
  background: colorOf(cell.getBgColor(), cell.isBgDefault(), cell.isBgRGB()),
  bold: Boolean(cell.isBold()),
  dim: Boolean(cell.isDim()),
  italic: Boolean(cell.isItalic()),
  underline: Boolean(cell.isUnderline()),
  inverse: Boolean(cell.isInverse()),
  strikethrough: Boolean(cell.isStrikethrough()),
})

/** A row's cells, up to the last one that shows anything. */
const cellsOf = (line: IBufferLine | undefined, cols: number, rowMask: Uint8Array | undefined): ReadonlyArray<Cell> => {
  const cells: Array<Cell> = []
  let [offset, bytes, shown] = [0, 0, 0]
  for (let col = 0; col < cols; col++) {
    const cell = line?.getCell(col)
    if (cell === undefined || cell.getWidth() === 0) continue
    const own = cell.getChars() || " "
    const text = rowMask?.[bytes] ? String.fromCharCode(rowMask[bytes] ?? 0) : own
    cells.push({ text, col, offset, style: styleOf(cell) })
    offset += text.length
    bytes += Buffer.byteLength(own)
    if (text !== " " || !cell.isAttributeDefault()) shown = cells.length
  }
  return cells.slice(0, shown)
}

const joined = (cells: ReadonlyArray<Cell>, row: number): ReadonlyArray<StyledText> => {
  const starts = cells.flatMap(({ style }, index) => (Equal.equals(style, cells[index - 1]?.style) ? [] : [index]))
  return starts.flatMap((start, index) => {
    const run = cells.slice(start, starts[index + 1])
    return run[0] ? [{ text: run.map(({ text }) => text).join(""), row, col: run[0].col, ...run[0].style }] : []
  })
}

/** The cells of each place in the row that shows the text. */
const placesOf = (cells: ReadonlyArray<Cell>, wanted: string): ReadonlyArray<ReadonlyArray<Cell>> => {
  const row = cells.map(({ text }) => text).join("")
  const places: Array<ReadonlyArray<Cell>> = []
  for (let at = row.indexOf(wanted); at >= 0; at = row.indexOf(wanted, at + wanted.length)) {
    places.push(cells.filter(({ offset, text }) => offset + text.length > at && offset < at + wanted.length))
  }
  return places
}

export const readStyles = Effect.fnUntraced(function* (
  { cols, rows, buffer: { active } }: Terminal,
  secrets: Secrets,
  wanted: string | undefined,
): Effect.fn.Return<ReadonlyArray<StyledText>> {
  const masks = yield* maskCells(active, cols, secrets)
  const found: Array<StyledText> = []
  for (let row = 0; row < rows; row++) {
    const cells = cellsOf(active.getLine(active.baseY + row), cols, masks[active.baseY + row])
    for (const place of wanted === undefined ? [cells] : placesOf(cells, wanted)) found.push(...joined(place, row))
    yield* yieldIfBusy
  }
  return found
})
