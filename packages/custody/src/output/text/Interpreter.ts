// Carries out text, control characters and escape sequences on a grid.
import { fit, hiddenAddress } from "./columns.ts"
import { characterCost, type Grid } from "./Grid.ts"
import { asLines, type CharacterSets, drawsLines, lettersOnly, setsAfter } from "./lineDrawing.ts"
import { stopFrom, usualStops, withStop } from "./tabStops.ts"
import { escapes } from "./text.ts"

const tokens = new RegExp(`${escapes.source}|[^\\0-\\x1f\\x7f-\\x9f]+|\\r+\\n|\\0+|[^]`, "g")
const controlSequence = /^\x1b\[(\??)([\d;]{0,64})([@-~])$/
const link = /^\x1b\]8;[^;]*;([^\0-\x1f\x7f-\x9f]{0,2048})(?:\x07|\x1b\\)$/

/**
 * Each character of output earns `allowance` units of work, of which at most `mostSaved` can be saved up. See
 * `Grid.cost`.
 */
const allowance = 128
const mostSaved = 1_000_000

export class Interpreter {
  readonly grid: Grid
  /** Whether the program places its cursor by row. On a terminal, a bare line feed then keeps the column. */
  placesCursor = false
  readonly onTerminal: boolean
  sets: CharacterSets = lettersOnly
  /** The sets that the main screen had when the alternate one came on. */
  private mainSets = lettersOnly
  private saved: { readonly x: number; readonly y: number; readonly sets: CharacterSets } | undefined
  /** On pipes they stay the usual ones. */
  private stops = usualStops
  /** In origin mode, rows count from the top margin. */
  private origin = false
  /** Whether the last sequence sent the cursor to the top left corner. */
  private wentHome = false
  private inserts = false
  private address = ""
  private lastText = ""
  private affordable = mostSaved

  constructor(grid: Grid, onTerminal: boolean) {
    this.grid = grid
    this.onTerminal = onTerminal
  }

  copy(): Interpreter {
    return Object.assign(new Interpreter(this.grid, false), this, { grid: this.grid.copy() })
  }

  /** Whether text that is written now simply follows all that is there, and stays as it is. */
  get appendsText(): boolean {
    return this.grid.atEnd && !this.placesCursor && !drawsLines(this.sets) && this.stops === usualStops
  }

  /** The text must not end inside a sequence. */
  write(text: string): void {
    const { grid } = this
    this.affordable = Math.min(this.affordable, grid.cost + mostSaved)
    for (const token of text.match(tokens) ?? []) {
      this.affordable += token.length * allowance
      const code = token.charCodeAt(0)
      // A move is skipped if the output has not earned its cost. The text that follows then gets a line of its own.
      const isTooCostly = grid.cost > this.affordable
      if (code >= 0x20 && (code < 0x7f || code > 0x9f)) {
        if (isTooCostly && grid.x < grid.row.width) grid.startLine()
        if (this.inserts) grid.blank(grid.x, grid.x, fit(token, grid.size.cols).column)
        grid.print((this.lastText = drawsLines(this.sets) ? asLines(token) : token))
      } else if (token.endsWith("\n")) this.lineFeed(token !== "\n")
      else if (token.endsWith("m") || this.switchesSets(token)) continue
      else if (isTooCostly) grid.startLine()
      else if (code === 0x1b) this.escape(token)
      else this.control(code)
    }
  }

  private switchesSets(token: string): boolean {
    const sets = setsAfter(this.sets, token)
    this.sets = sets ?? this.sets
    return sets !== undefined
  }

  private lineFeed(toStart: boolean): void {
    const { grid } = this
    // Once the main screen scrolls by ordinary lines, the program has stopped drawing.
    if (toStart && grid.y === grid.size.rows - 1) this.placesCursor = grid.alternate
    if (toStart || !this.onTerminal || !this.placesCursor) grid.x = 0
    grid.lineFeed()
  }

  private control(code: number): void {
    const { grid } = this
    const { x, y } = grid
    if (code === 0x0d) grid.x = 0
    // A vertical tab, a form feed and an eight-bit index move down as a line feed does. 0x85 is "next line".
    else if (code === 0x0b || code === 0x0c || code === 0x84 || code === 0x85) this.lineFeed(code === 0x85)
    else if (code === 0x08) grid.moveTo(x - 1, y)
    else if (code === 0x09 && x === grid.row.width && !this.placesCursor && this.stops === usualStops) grid.print("\t")
    else if (code === 0x09) this.tab(1)
    // NUL separates names, as in `find -print0`. To a program that draws, it is padding.
    else if (code === 0 && x > 0 && !this.placesCursor) this.lineFeed(true)
  }

  private tab(count: number): void {
    const { grid } = this
    grid.cost += Math.abs(count)
    grid.moveTo(stopFrom(this.stops, grid.x, count, grid.size.cols), grid.y)
  }

  private setStop(isSet: boolean): void {
    if (this.onTerminal) this.stops = withStop(this.stops, this.grid.x, isSet, this.grid.size.cols)
  }

  /** Moves up or down. That does not cross a margin that lies ahead. */
  private moveBy(x: number, rows: number): void {
    const { y, region: [top, bottom] = [-Infinity, Infinity] } = this.grid
    this.grid.moveTo(x, Math.min(Math.max(y + rows, y < top ? -Infinity : top), y > bottom ? Infinity : bottom))
  }

  private place(x: number, row: number): void {
    const [top, bottom] = (this.origin ? this.grid.region : undefined) ?? [0, Infinity]
    this.grid.moveTo(x, Math.min(top + row, bottom))
  }

  private resetModes(): void {
    this.grid.autoWrap = true
    this.grid.region = undefined
    this.inserts = this.origin = false
    this.sets = lettersOnly
  }

  private escape(token: string): void {
    const { grid } = this
    const [, mode, parameters = "", final] = controlSequence.exec(token) ?? []
    if (final !== undefined) {
      const numbers = parameters.split(";").map(Number)
      if (mode === "") this.sequence(final, numbers[0] ?? 0, numbers[1] ?? 0)
      else if (final === "h" || final === "l") for (const number of numbers) this.setMode(number, final === "h")
    } else if (token === "\x1b7") this.sequence("s", 0, 0)
    else if (token === "\x1b8") this.sequence("u", 0, 0)
    else if (token === "\x1bD") grid.lineFeed()
    else if (token === "\x1bE") this.lineFeed(true)
    else if (token === "\x1bH") this.setStop(true)
    else if (token === "\x1b[!p") this.resetModes()
    else if (token === "\x1bM") {
      const atTop = grid.y === (grid.region?.[0] ?? 0) && (this.placesCursor || grid.alternate)
      this.sequence(atTop ? "T" : "A", 1, 0)
    } else if (token === "\x1bc") {
      grid.useAlternate(false)
      this.resetModes()
      this.stops = usualStops
      grid.moveTo(0, 0)
      this.clear()
    } else {
      const address = link.exec(token)?.[1]
      if (address === undefined || address === this.address) return
      if (this.address !== "") grid.print(hiddenAddress(this.address))
      this.address = address
    }
  }

  private setMode(mode: number, on: boolean): void {
    if (mode === 7) this.grid.autoWrap = on || !this.onTerminal
    else if (mode === 6) {
      this.origin = on
      this.place(0, 0)
    } else if (mode === 47 || mode === 1047 || mode === 1049) {
      if (on) this.mainSets = this.sets
      else this.sets = this.mainSets
      this.grid.useAlternate(on)
      this.placesCursor = on
    }
  }

  private clear(): void {
    this.grid.clear()
    this.placesCursor = this.grid.alternate
  }

  private sequence(final: string, first: number, second: number): void {
    const { grid } = this
    const { x, y, size } = grid
    const { wentHome } = this
    this.wentHome = false
    const count = Math.min(first || 1, Math.max(size.cols, size.rows))
    const column = Math.min(x, size.cols - 1)
    switch (final) {
      case "A":
      case "F":
        return this.moveBy(final === "A" ? x : 0, -count)
      case "B":
      case "e":
      case "E":
        return this.moveBy(final === "E" ? 0 : x, count)
      case "I":
      case "Z":
        return this.tab(final === "I" ? count : -count)
      case "g":
        if (first === 3 && this.onTerminal) this.stops = ""
        return first === 0 ? this.setStop(false) : undefined
      case "C":
      case "a":
        return grid.moveTo(x + count, y)
      case "D":
        return grid.moveTo(column - count, y)
      case "G":
      case "`":
        return grid.moveTo(count - 1, y)
      case "H":
      case "f":
      case "d":
        this.place(final === "d" ? x : second - 1, count - 1)
        this.wentHome = grid.x + grid.y === 0
        this.placesCursor ||= !this.wentHome
        return
      case "J":
        // Going home and erasing all below is the other way to clear the screen.
        if (first === 2 || (first === 0 && x + y === 0 && wentHome)) return this.clear()
        if (first > 1) return
        this.sequence("K", first, 0)
        return first === 0 ? grid.eraseRows(y + 1, Infinity) : grid.eraseRows(0, y)
      case "K":
        if (first === 2 || (first === 0 && x === 0)) return grid.eraseRows(y, y + 1)
        return first === 0 ? grid.blank(x, Infinity, 0) : grid.blank(0, x + 1, x + 1)
      case "X":
        return grid.blank(x, x + count, count)
      case "P":
        return grid.blank(x, x + count, 0)
      case "@":
        return grid.blank(x, x, count)
      case "h":
      case "l":
        if (first === 4) this.inserts = final === "h"
        return
      case "L":
      case "M":
        return grid.scroll(y, final === "M" ? count : -count, false)
      case "S":
      case "T":
        return grid.scroll(grid.region?.[0] ?? 0, final === "S" ? count : -count, final === "S")
      case "b":
        grid.cost += count * characterCost
        return grid.print((Array.from(this.lastText.slice(-2)).at(-1) ?? "").repeat(count))
      case "r": {
        const bottom = Math.min(second || size.rows, size.rows)
        if (count >= bottom) return
        grid.region = count === 1 && bottom === size.rows ? undefined : [count - 1, bottom - 1]
        return this.place(0, 0)
      }
      case "s":
        this.saved = { x, y, sets: this.sets }
        return
      case "u":
        if (this.saved === undefined) return
        this.sets = this.saved.sets
        grid.moveTo(this.saved.x, this.saved.y)
    }
  }
}
