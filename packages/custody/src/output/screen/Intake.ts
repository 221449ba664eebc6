// Gives output to the emulator in pieces, each of which takes only a moment whatever it holds.
import type { Terminal } from "@xterm/headless"
import { noBytes } from "../buffers.ts"
import { longestString } from "./bounds.ts"
import { coreOf } from "./internals.ts"
import type { Steps } from "../../model/steps.ts"

/** One byte can rewrite a row, and one escape the whole screen. A piece rewrites about this many cells at worst. */
const cellsPerPiece = 60_000
const longestPiece = 2048

/** Besides ESC, the eight-bit controls from U+0090 to U+009F can begin a sequence. */
const beginsEscape = (bytes: Uint8Array, at: number): boolean =>
  bytes[at] === 0x1b || (bytes[at] === 0xc2 && (bytes[at + 1] ?? 0) >> 4 === 9)

export class Intake {
  /** What has not yet been emulated. */
  pending: Buffer = noBytes
  private open: Buffer = noBytes
  private readonly terminal: Terminal

  constructor(terminal: Terminal) {
    this.terminal = terminal
  }

  /** The start of the escape sequence that the emulator is inside of, without controls and malformed bytes. */
  get unfinished(): string {
    return this.open.toString().replace(/[\0-\x1a\x1c-\x1f\ufffd]/g, "")
  }

  add(bytes: Uint8Array): void {
    if (bytes.length > 0) this.pending = Buffer.concat([this.pending, bytes])
  }

  *emulate(): Steps<void> {
    while (this.pending.length > 0) {
      this.emulatePiece()
      yield
    }
  }

  private emulatePiece(): void {
    const { pending, terminal } = this
    const { cols, rows } = terminal
    const most = Math.min(pending.length, longestPiece, Math.ceil(cellsPerPiece / (cols + rows)))
    let escapes = Math.ceil(cellsPerPiece / ((cols + 100) * (rows + 10)))
    let [end, lastEscape] = [0, -1]
    for (; end < most; end++) {
      if (!beginsEscape(pending, end)) continue
      if (escapes-- === 0) break
      lastEscape = end
    }
    // The emulator loses some characters if they are cut in two.
    for (let more = 3; more > 0 && (pending[end] ?? 0) >> 6 === 2; more--) end++
    const piece = pending.subarray(0, end)
    this.pending = end < pending.length ? pending.subarray(end) : noBytes

    const handler = coreOf(terminal)._inputHandler
    handler.parse(piece)
    if (handler._parser.currentState === 0) this.open = noBytes
    else if (lastEscape >= 0) this.open = Buffer.from(piece.subarray(lastEscape))
    else if (this.open.length < longestString) this.open = Buffer.concat([this.open, piece])
  }
}
