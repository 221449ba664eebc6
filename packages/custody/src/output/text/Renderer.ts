// Turns output into what a person would see on scrolling back. All text that is read, searched or awaited comes from here.
import { aroundBinary, binaryLine, endsBinary } from "./binary.ts"
import { openEscape } from "./boundaries.ts"
import { Interpreter } from "./Interpreter.ts"
import { lettersOnly } from "./lineDrawing.ts"
import { type MarkedText, textOf } from "./rows.ts"
import type { TerminalSize } from "../../model/options.ts"
import { Grid } from "./Grid.ts"
import { colours, isPlain, withoutEscapes } from "./text.ts"

/** How many bytes to write at a time. However hostile they are, they then take a few milliseconds. */
export const sliceBytes = 8 * 1024
/** The size of a slice that may hold moves. */
export const movesBytes = 4 * 1024

/** Matches text, colours and line ends. A loop over them is three times as fast as a search for anything else. */
const withoutMoves = /^[ -~]*(?:(?:[\t\n\x80-\xc1\xc3-\xff]+|\xc2(?![\x80-\x9f])|\r(?![^\n])|\x1b\[[\d;:]*m)[ -~]*)*/

/** Whether the bytes hold more than text, colours and line ends. If they do not, even a large slice is quick. */
export const hasMoves = (bytes: Buffer): boolean =>
  withoutMoves.exec(bytes.toString("latin1"))?.[0].length !== bytes.length

/** Pipes have no size, so this is how far back a move can reach on them. */
const pipes: TerminalSize = { cols: 4096, rows: 200 }
const longestSequence = 4096
const mostPlain = 64 * 1024

export class Renderer {
  /** Whether it has met anything but text, colours and line ends. */
  hasDrawn = false
  private readonly interpreter: Interpreter
  /** Plain text after the grid's. It is only laid out in rows if a move follows that could reach it. */
  private plain = ""
  /** The end of what was written, whose meaning depends on what comes next. */
  private held = ""
  private inBinary = false

  /** `size` is the terminal's, if there is one. `midway` says that the output has an earlier part. */
  constructor(size: TerminalSize | undefined, midway: boolean = false) {
    this.interpreter = new Interpreter(
      new Grid(size ? { cols: size.cols, rows: size.rows } : pipes, midway),
      size !== undefined,
    )
  }

  copy(): Renderer {
    return Object.assign(new Renderer(undefined), this, { interpreter: this.interpreter.copy() })
  }

  /** A renderer for the output that follows at the cursor `mark`. It begins in the column where this one has ended. */
  following(mark: number): Renderer {
    this.draw("")
    const { size, x } = this.interpreter.grid
    const next = new Renderer(this.interpreter.onTerminal ? size : undefined, true)
    next.interpreter.grid.indent(x, mark)
    next.interpreter.sets = this.interpreter.sets
    return next
  }

  resize({ cols, rows }: TerminalSize): void {
    const { grid } = this.interpreter
    if (cols !== grid.size.cols || rows !== grid.size.rows) grid.resize({ cols, rows })
  }

  /**
   * With a `mark`, each row that this text begins is kept apart, and carries that mark. If the text only had to be
   * appended, this returns it without its colours and returns.
   */
  write(text: string, mark?: number): string | undefined {
    const { grid } = this.interpreter
    grid.mark = mark ?? 0
    const texts = aroundBinary(this.held + text, this.inBinary)
    let appended: string | undefined
    this.held = ""
    for (const [index, part] of texts.entries()) {
      const isLast = index === texts.length - 1
      if (index > 0 && !this.inBinary) {
        this.draw("")
        grid.startLine()
        this.interpreter.sets = lettersOnly
        this.draw(`${binaryLine}\r\n`)
        this.inBinary = true
      }
      if (this.inBinary && !endsBinary(part)) this.held = isLast ? part : ""
      else {
        this.inBinary = false
        const whole = isLast ? this.holdOpenSequence(part) : part
        const plain = mark === undefined ? this.append(whole) : undefined
        if (plain === undefined) this.draw(whole)
        if (whole === text) appended = plain
      }
    }
    return appended
  }

  /**
   * Flushes the grid, so that the caller can add plain text itself. Returns false unless the cursor is at the end of
   * the text.
   */
  flush(): boolean {
    if (!this.interpreter.appendsText || this.held !== "" || this.inBinary) return false
    this.interpreter.grid.settleAll(this.plain)
    this.plain = ""
    return true
  }

  /** Removes and returns the text that no move can reach any more. */
  takeSettled(): Array<MarkedText> {
    return this.interpreter.grid.settled.splice(0)
  }

  /** The text after that, as it stands now. */
  get unsettled(): Array<MarkedText> {
    const { grid } = this.interpreter
    const text = this.plain + (this.inBinary ? withoutEscapes(this.held) : "")
    return text === "" ? grid.shown : [...grid.shown, { text, mark: grid.mark }]
  }

  /** All the text that `takeSettled` has not removed. */
  get text(): string {
    return textOf(this.interpreter.grid.settled) + textOf(this.unsettled)
  }

  /** Gives the lines that were overwritten since the last call. They are only kept from the first call on. */
  takeOverwritten(): string {
    const { overwritten = [] } = this.interpreter.grid
    this.interpreter.grid.overwritten = []
    return overwritten.join("")
  }

  private holdOpenSequence(text: string): string {
    const from = text.includes("\x1b") ? Math.max(0, text.lastIndexOf("\x1b", text.length - 2)) : text.length
    const [open = ""] = openEscape.exec(text.slice(from)) ?? []
    // A sequence this long is never shown, so only its kind is kept, in order to recognise its end.
    this.held = open.length > longestSequence ? `${open.slice(0, 2)}<${open.slice(-1)}` : open
    return text.slice(0, text.length - open.length)
  }

  private append(raw: string): string | undefined {
    if (!this.interpreter.appendsText) return undefined
    const wasPlain = isPlain(raw)
    const text = wasPlain ? raw : raw.replace(colours, "").replaceAll("\r\n", "\n")
    if (!wasPlain && !isPlain(text)) return undefined
    // A long text is mostly settled as it is, which spares copying it.
    const cut = text.length > sliceBytes ? this.scrolledOff(text) : 0
    if (cut > 0) this.interpreter.grid.settleAll(this.plain + text.slice(0, cut))
    this.plain = cut > 0 ? text.slice(cut) : this.plain + text
    if (this.plain.length > 2 * mostPlain) this.settlePlain()
    return text
  }

  /** How much of a plain text would have scrolled off the screen by its end. */
  private scrolledOff(text: string): number {
    let newline = text.length
    for (let rows = this.interpreter.grid.size.rows; rows >= 0 && newline >= 0; rows--) {
      newline = newline === 0 ? -1 : text.lastIndexOf("\n", newline - 1)
    }
    const cut = Math.max(newline + 1, text.length - mostPlain)
    return (text.codePointAt(cut - 1) ?? 0) > 0xffff ? cut + 1 : cut
  }

  private settlePlain(): void {
    const cut = this.scrolledOff(this.plain)
    if (cut > 0) this.interpreter.grid.settleAll(this.plain.slice(0, cut))
    this.plain = this.plain.slice(cut)
  }

  private draw(text: string): void {
    if (this.plain !== "") {
      this.settlePlain()
      this.interpreter.write(this.plain)
      this.plain = ""
    }
    this.hasDrawn = true
    this.interpreter.write(text)
  }
}
