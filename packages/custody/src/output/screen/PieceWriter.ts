// Writes output to the emulator in pieces. Each piece takes only a few milliseconds, whatever it holds.
import type { Terminal } from "@xterm/headless"
import { noBytes } from "../buffers.ts"
import { coreOf } from "./internals.ts"

/** One byte can rewrite a row, and one escape the whole screen. A piece rewrites about this many cells at worst. */
const cellsPerPiece = 60_000
const longestPiece = 2048

/** How many bytes of a title, or of any other control string, reach the emulator. Nine million would take it a second. */
const longestString = 4096
const stringStart = /^(?:\x1b[\]P]|\xc2[\x90\x9d])/
const stringEnd = /[\x07\x18\x1a\x1b]|\xc2[\x80-\x9f]/

/**
 * After ESC, these begin strings that must not be drawn: the title of GNU screen and tmux, SOS, PM and APC. The emulator
 * does not know the first, and ends the others at any character outside ASCII. So it is given an unknown OSC instead.
 */
const hiddenStrings = new Set<number | undefined>(Buffer.from("kX^_"))
const unknownOsc = Buffer.from("]_")

const ESC = 0x1b

/** Besides ESC, the eight-bit controls from U+0090 to U+009F can begin a sequence. */
const beginsEscape = (bytes: Buffer, at: number): boolean =>
  bytes[at] === ESC || (bytes[at] === 0xc2 && (bytes[at + 1] ?? 0) >> 4 === 9)

export class PieceWriter {
  /** The escape sequence that the emulator is in the middle of, as far as it has come. */
  private open: Buffer = noBytes
  private readonly terminal: Terminal

  constructor(terminal: Terminal) {
    this.terminal = terminal
  }

  /** The start of the escape sequence that the emulator is in the middle of, without controls and malformed bytes. */
  get unfinished(): string {
    return this.open.toString().replace(/[\0-\x1a\x1c-\x1f\ufffd]/g, "")
  }

  /** Takes a piece from the start of the bytes: how many bytes it covers, and a function that emulates it. */
  nextPiece(bytes: Buffer): { readonly length: number; readonly write: () => void } {
    const { open } = this
    if (open.length === 1 && hiddenStrings.has(bytes[0])) return { length: 1, write: () => this.parse(unknownOsc, -1) }
    if (open.length >= longestString && stringStart.test(open.toString("latin1", 0, 2))) {
      const text = bytes.toString("latin1", 0, 64 * 1024)
      // A final 0xc2 may be the first half of a terminator, so the emulator must see it.
      const length = stringEnd.exec(text)?.index ?? text.length - (text.endsWith("\xc2") ? 1 : 0)
      if (length > 0) return { length, write: () => {} }
    }

    const { cols, rows } = this.terminal
    const most = Math.min(bytes.length, longestPiece, Math.ceil(cellsPerPiece / (cols + rows)))
    let escapesLeft = Math.ceil(cellsPerPiece / ((cols + 100) * (rows + 10)))
    let length = 0
    let lastEscape = -1
    while (length < most) {
      if (beginsEscape(bytes, length)) {
        if (escapesLeft-- === 0) break
        lastEscape = length
      }
      if (bytes[length++] === ESC && hiddenStrings.has(bytes[length])) break
    }
    // The emulator loses some characters if they are cut in two.
    for (let more = 3; more > 0 && (bytes[length] ?? 0) >> 6 === 2; more--) length++
    return { length, write: () => this.parse(bytes.subarray(0, length), lastEscape) }
  }

  private parse(piece: Buffer, lastEscape: number): void {
    const handler = coreOf(this.terminal)._inputHandler
    handler.parse(piece)
    if (handler._parser.currentState === 0) this.open = noBytes
    else if (lastEscape >= 0) this.open = Buffer.from(piece.subarray(lastEscape))
    else if (this.open.length < longestString) this.open = Buffer.concat([this.open, piece])
  }
}
