// Turns output into what a person would see on scrolling back. All text that is read, searched or awaited comes from here.
import { aroundBinary, binaryLine, endsBinary } from "./binary.ts"
import { openEscape } from "./boundaries.ts"
import { Pen } from "./Pen.ts"
import { type Stretch, textOf } from "./rows.ts"
import { Sheet, type Size } from "./Sheet.ts"
import { isPlain, withoutEscapes } from "./text.ts"

/** How many bytes to write at a time, and how many if they may hold moves. However hostile, that takes a few milliseconds. */
export const [sliceBytes, movesBytes] = [8 * 1024, 4 * 1024]

/** Whether the bytes hold more than text, colours and line ends. Without moves, larger slices are as quick. */
export const hasMoves = (bytes: Buffer): boolean =>
  bytes.includes(0x08) ||
  ((bytes.includes(0x1b) || bytes.includes(0x0d)) && /\r[^\n]|\x1b(?!\[[\d;:]*m)/.test(bytes.toString("latin1")))

/** Pipes have no size, so this is how far back a move can reach on them. */
const pipes: Size = { cols: 4096, rows: 200 }
const colours = /\x1b\[[\d;:]*m/g
const longestSequence = 4096
const mostPlain = 64 * 1024

export class Renderer {
  /** Whether it has met anything but text, colours and line ends. */
  hasDrawn = false
  private readonly pen: Pen
  /** Plain text after the sheet's. It is only laid out in rows if a move follows that could reach it. */
  private plain = ""
  /** The end of what was written, whose meaning depends on what comes next. */
  private held = ""
  private inBinary = false

  /** `size` is the terminal's, if there is one. `midway` says that the output has an earlier part. */
  constructor(size: Size | undefined, midway: boolean = false) {
    this.pen = new Pen(new Sheet(size ? { cols: size.cols, rows: size.rows } : pipes, midway), size !== undefined)
  }

  copy(): Renderer {
    return Object.assign(new Renderer(undefined), this, { pen: this.pen.copy() })
  }

  resize({ cols, rows }: Size): void {
    const { sheet } = this.pen
    if (cols !== sheet.size.cols || rows !== sheet.size.rows) sheet.resize({ cols, rows })
  }

  /** With a `mark`, each row that this text begins is a stretch of its own with that mark. */
  write(text: string, mark?: number): void {
    const { sheet } = this.pen
    sheet.mark = mark ?? 0
    const texts = aroundBinary(this.held + text, this.inBinary)
    this.held = ""
    for (const [index, part] of texts.entries()) {
      const isLast = index === texts.length - 1
      if (index > 0 && !this.inBinary) {
        this.draw("")
        sheet.startLine()
        this.draw(`${binaryLine}\r\n`)
        this.inBinary = true
      }
      if (this.inBinary && !endsBinary(part)) this.held = isLast ? part : ""
      else {
        this.inBinary = false
        const whole = isLast ? this.holdOpenSequence(part) : part
        if (mark !== undefined || !this.append(whole)) this.draw(whole)
      }
    }
  }

  /** Settles all so far, so that its caller can add plain text itself. Gives false if that would not simply follow. */
  stepAside(): boolean {
    if (!this.isAtEnd || this.held !== "" || this.inBinary) return false
    this.pen.sheet.settleAll(this.plain)
    this.plain = ""
    return true
  }

  /** Gives up the text that no move can reach any more. */
  takeSettled(): Array<Stretch> {
    return this.pen.sheet.settled.splice(0)
  }

  /** The text after that, as it stands now. */
  get unsettled(): Array<Stretch> {
    const { sheet } = this.pen
    const text = this.plain + (this.inBinary ? withoutEscapes(this.held) : "")
    return text === "" ? sheet.shown : [...sheet.shown, { text, mark: sheet.mark }]
  }

  /** All that has not been taken. */
  get text(): string {
    return textOf(this.pen.sheet.settled) + textOf(this.unsettled)
  }

  /** Gives the lines that were overwritten since the last call. They are only kept from the first call on. */
  takeOverwritten(): string {
    const { overwritten = [] } = this.pen.sheet
    this.pen.sheet.overwritten = []
    return overwritten.join("")
  }

  private get isAtEnd(): boolean {
    return this.pen.sheet.atEnd && !this.pen.placesCursor
  }

  private holdOpenSequence(text: string): string {
    const from = text.includes("\x1b") ? Math.max(0, text.lastIndexOf("\x1b", text.length - 2)) : text.length
    const [open = ""] = openEscape.exec(text.slice(from)) ?? []
    // Nothing so long is shown, so it is enough to know which kind of sequence has to end.
    this.held = open.length > longestSequence ? `${open.slice(0, 2)}<${open.slice(-1)}` : open
    return text.slice(0, text.length - open.length)
  }

  private append(raw: string): boolean {
    if (!this.isAtEnd) return false
    const wasPlain = isPlain(raw)
    const text = wasPlain ? raw : raw.replace(colours, "").replaceAll("\r\n", "\n")
    if (!wasPlain && !isPlain(text)) return false
    // A long text is mostly settled as it is, which spares copying it.
    const cut = text.length > sliceBytes ? this.scrolledOff(text) : 0
    if (cut > 0) this.pen.sheet.settleAll(this.plain + text.slice(0, cut))
    this.plain = cut > 0 ? text.slice(cut) : this.plain + text
    if (this.plain.length > 2 * mostPlain) this.settlePlain()
    return true
  }

  /** How much of a plain text would have scrolled off the screen by its end. */
  private scrolledOff(text: string): number {
    let newline = text.length
    for (let rows = this.pen.sheet.size.rows; rows >= 0 && newline >= 0; rows--) {
      newline = newline === 0 ? -1 : text.lastIndexOf("\n", newline - 1)
    }
    const cut = Math.max(newline + 1, text.length - mostPlain)
    return (text.codePointAt(cut - 1) ?? 0) > 0xffff ? cut + 1 : cut
  }

  private settlePlain(): void {
    const cut = this.scrolledOff(this.plain)
    if (cut > 0) this.pen.sheet.settleAll(this.plain.slice(0, cut))
    this.plain = this.plain.slice(cut)
  }

  private draw(text: string): void {
    if (this.plain !== "") {
      this.settlePlain()
      this.pen.write(this.plain)
      this.plain = ""
    }
    this.hasDrawn = true
    this.pen.write(text)
  }
}
