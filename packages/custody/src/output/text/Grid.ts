// The rows that a program can still reach with its cursor. A row that scrolls off the top is "settled": it cannot
// change any more.
import type { TerminalSize } from "../../model/options.ts"
import { fit } from "./columns.ts"
import { emptyRow, finished, isBlank, type Row, seen, shown, spliced, type MarkedText, textOf, unseen } from "./rows.ts"

/** Characters without a width could otherwise grow one row without bound. */
const longestRow = 16 * 1024
/** What it costs to make a row, and to make a character. Looking at a character costs 1. */
const rowCost = 64
export const characterCost = 4

export class Grid {
  size: TerminalSize
  /** The cursor. After a character in the last column, `x` is `size.cols` until the next one wraps. */
  x = 0
  y = 0
  autoWrap = true
  /** The first and the last row that scroll, if not all do. */
  region: readonly [top: number, bottom: number] | undefined
  /** The cursor in the log of what is being written. */
  mark = 0
  /** The work done beyond appending what was written. */
  cost = 0
  settled: Array<MarkedText> = []
  /** Lines as they were before they were overwritten, if somebody wants them. */
  overwritten: Array<string> | undefined
  /** The rows from the top of the screen down to the lowest that the cursor has reached. */
  private rows: Array<Row> = [emptyRow]
  /** What the alternate screen hides, while it is on. */
  private main: { readonly rows: ReadonlyArray<Row>; readonly x: number; readonly y: number } | undefined
  /** Whether rows that were written before the first one here may lie above it. */
  private openAbove: boolean

  constructor(size: TerminalSize, openAbove: boolean) {
    this.size = size
    this.openAbove = openAbove
  }

  copy(): Grid {
    const lists = { rows: [...this.rows], settled: [...this.settled], overwritten: this.overwritten?.slice() }
    return Object.assign(new Grid(this.size, false), this, lists)
  }

  get row(): Row {
    return this.rows[this.y] ?? emptyRow
  }

  get alternate(): boolean {
    return this.main !== undefined
  }

  /** Whether text that is written now simply follows all that is there. */
  get atEnd(): boolean {
    const { x, y, row } = this
    const ordinary = this.autoWrap && !this.alternate && this.region === undefined
    return ordinary && y === this.rows.length - 1 && x === row.width && (x > 0 || row.text === "")
  }

  /** What is not settled yet. The alternate screen follows the main one. */
  get shown(): Array<MarkedText> {
    const first = this.openAbove ? this.rows.findIndex((row) => !row.drawn || !isBlank(row)) : 0
    const rows = first < 0 ? [] : shown(this.rows.slice(first), this.x, this.y - first)
    return this.main === undefined ? rows : [...shown(this.main.rows, 0, Infinity), ...rows]
  }

  /** Puts the cursor of a new grid in this column, behind text that is not shown. */
  indent(x: number, mark: number): void {
    this.rows[0] = { ...emptyRow, text: unseen.repeat(x), width: x, mark }
    this.x = x
  }

  print(text: string): void {
    const { cols } = this.size
    for (let index = 0; index < text.length;) {
      let end = fit(text, this.row.text.length < longestRow ? cols : -1, index, this.x)
      if (end.index === index && this.row.text.length < longestRow) {
        if (!this.autoWrap && this.x > 0) return
        // A tab or a wide character on a terminal that is too narrow for it.
        if (this.x === 0) end = { index: fit(text, 8, index).index, column: cols }
      }
      if (end.index > index) this.put(text.slice(index, end.index), end.column - this.x)
      else {
        this.rows[this.y] = { ...this.row, wraps: true }
        this.x = 0
        this.lineFeed()
      }
      index = end.index
    }
  }

  lineFeed(): void {
    const [top, bottom] = this.region ?? [0, this.size.rows - 1]
    if (this.row.text === "") this.rows[this.y] = { ...this.row, mark: this.mark }
    if (this.y === bottom) this.scroll(top, 1, true)
    else if (this.y < this.size.rows - 1) this.y++
    this.rows[this.y] ??= emptyRow
  }

  moveTo(x: number, y: number): void {
    if (this.openAbove && y > this.y && seen(this.row.text) === "") this.rows[this.y] = { ...this.row, drawn: true }
    if (y < 0 && this.openAbove) this.rows.unshift(...this.blankRows(Math.min(-y, this.size.rows - this.rows.length)))
    this.x = Math.max(0, Math.min(x, this.size.cols - 1))
    this.y = Math.max(0, Math.min(y, this.size.rows - 1))
    this.reach(this.y)
  }

  /** Goes to the start of an empty row below all that is written. */
  startLine(): void {
    this.y = this.rows.length - 1
    this.x = 0
    this.region = undefined
    if (this.row.text !== "") this.lineFeed()
  }

  /** Replaces some columns of the cursor's row by this many blanks. */
  blank(from: number, to: number, blanks: number): void {
    const { row, y } = this
    if (from >= row.width) this.rows[y] = { ...row, wraps: row.wraps && from >= this.size.cols }
    else if (from === 0 && to >= row.width) this.eraseRows(y, y + 1)
    else if (to >= row.width) this.edit({ ...spliced(row, from, row.width, "", 0), wraps: false })
    else {
      const edited = spliced(row, from, to, " ".repeat(blanks), blanks)
      this.edit(edited.width > this.size.cols ? spliced(edited, this.size.cols, edited.width, "", 0) : edited)
    }
  }

  eraseRows(from: number, to: number): void {
    const end = Math.min(to, this.rows.length)
    if (from >= end) return
    this.noteOverwritten(from, end)
    const above = this.rows[from - 1]
    if (above?.wraps === true) this.rows[from - 1] = { ...above, wraps: false, drawn: true }
    this.rows.splice(from, end - from, ...this.blankRows(end - from))
    if (end === this.rows.length) this.rows.length = Math.max(from, this.y + 1)
  }

  /** Empties the screen. What the main screen showed stays in the text. */
  clear(): void {
    if (this.alternate) return this.eraseRows(0, Infinity)
    const last = this.rows.findLastIndex((row) => !isBlank(row))
    for (const [index, row] of this.rows.slice(0, last + 1).entries()) {
      this.settle(index === last ? { ...row, wraps: false } : row)
    }
    this.rows = this.blankRows(this.y + 1)
  }

  /** Moves the rows from `top` to the region's end up, or down for a negative count. `keep` settles those that leave. */
  scroll(top: number, count: number, keep: boolean): void {
    const end = (this.region?.[1] ?? this.size.rows - 1) + 1
    const moved = Math.min(Math.abs(count), end - top)
    if (moved <= 0) return
    this.reach(end - 1)
    const from = count > 0 ? top : end - moved
    const settles = keep && top === 0 && !this.alternate
    if (!settles) this.noteOverwritten(from, from + moved)
    for (const row of this.rows.splice(from, moved)) if (settles) this.settle(row)
    this.rows.splice(count > 0 ? end - moved : top, 0, ...(settles && moved === 1 ? [emptyRow] : this.blankRows(moved)))
  }

  useAlternate(on: boolean): void {
    const { main, rows, x, y } = this
    if (on && main === undefined) {
      this.main = { rows: rows.slice(0, rows.findLastIndex((row) => !isBlank(row)) + 1), x, y }
      this.cost += rows.length
      this.rows = this.blankRows(1)
      this.x = this.y = 0
    } else if (!on && main !== undefined) {
      this.noteOverwritten(0, rows.length)
      this.rows = [...main.rows]
      this.main = this.region = undefined
      while (this.rows.length <= main.y) this.rows.push(emptyRow)
      this.x = main.x
      this.y = main.y
      this.resize(this.size)
    } else if (!on) this.startLine()
  }

  resize(size: TerminalSize): void {
    this.size = size
    this.region = undefined
    const leaving = this.rows.splice(0, Math.max(0, this.rows.length - size.rows))
    if (!this.alternate) for (const row of leaving) this.settle(row)
    this.y = Math.max(0, this.y - leaving.length)
    this.x = Math.min(this.x, size.cols)
  }

  /** Settles every row and then this text, and leaves the grid empty. */
  settleAll(text: string): void {
    this.settled.push(...this.shown, ...(text === "" ? [] : [{ text, mark: this.mark }]))
    this.rows = [emptyRow]
    this.main = this.region = undefined
    this.x = this.y = 0
    this.openAbove = false
  }

  private put(text: string, width: number): void {
    const { x, row } = this
    const mark = row.text === "" ? this.mark : row.mark
    if (x === row.width) {
      this.rows[this.y] = { text: row.text + text, width: x + width, wraps: row.wraps, drawn: row.drawn, mark }
    } else this.edit({ ...spliced(row, x, x + width, text, width), mark })
    this.x += width
  }

  private edit(row: Row): void {
    const before = this.row.text
    this.cost += before.length + characterCost * Math.max(0, row.text.length - before.length)
    if (this.overwritten !== undefined && !row.text.startsWith(before)) this.noteOverwritten(this.y, this.y + 1)
    this.rows[this.y] = row
  }

  /** Adds rows that are about to change to `overwritten`, with the neighbouring rows of the same lines. */
  private noteOverwritten(from: number, to: number): void {
    if (this.overwritten === undefined) return
    const start = this.rows[from - 1]?.wraps === true ? from - 1 : from
    const rows = this.rows.slice(start, this.rows[to - 1]?.wraps === true ? to + 1 : to)
    const text = textOf(shown(rows, this.x, this.y - start))
    this.cost += text.length
    if (text !== "") this.overwritten.push(text.endsWith("\n") ? text : `${text}\n`)
  }

  private settle(row: Row): void {
    this.openAbove &&= row.drawn && isBlank(row)
    if (!this.openAbove) this.settled.push(finished(row))
  }

  private reach(y: number): void {
    if (y >= this.rows.length) this.rows.push(...this.blankRows(y + 1 - this.rows.length))
  }

  private blankRows(count: number): Array<Row> {
    this.cost += count * rowCost
    const blank = { ...emptyRow, drawn: true, mark: this.mark }
    const rows = new Array<Row>()
    while (rows.length < count) rows.push(blank)
    return rows
  }
}
