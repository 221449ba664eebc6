// The output that the emulator has yet to see. Emulation costs far more than logging, so plain output waits until
// somebody looks. Anything near an escape is due at once, because it may be a query that the program is waiting on.
import { Head, noBytes } from "../buffers.ts"
import { scrolledAwayUntil } from "./emulator.ts"
import { type Offer, pieceOverhead } from "./Viewers.ts"

const ESC = 0x1b
const CR = 0x0d
/** Shift out and shift in switch character sets, and 0xc2 can begin an eight-bit escape. */
const otherModeChanges = [0x0e, 0x0f, 0xc2]
const longestQuery = 4096
const limit = 256 * 1024

export interface Part {
  readonly bytes: Buffer
  /** The output that any queries among the bytes came in, if viewers were offered that. */
  readonly offer: Offer | undefined
}

export class Backlog {
  /** What is to be emulated now, in order. */
  private due: Array<Part> = []
  private dueBytes = 0
  /** The plain output that came after that. */
  private plain = new Head(Infinity)
  private sinceEscape = Infinity

  get dueParts(): number {
    return this.due.length
  }

  /** Whether the job must wait for the emulator. */
  get isFull(): boolean {
    return this.dueBytes > limit
  }

  get heldBytes(): number {
    return this.dueBytes + this.plain.bytes.buffer.byteLength
  }

  append(bytes: Buffer, offer: Offer | undefined, rows: number): void {
    const escape = bytes.lastIndexOf(ESC)
    const isUrgent = escape >= 0 || this.sinceEscape < longestQuery
    this.sinceEscape = escape >= 0 ? bytes.length - escape : this.sinceEscape + bytes.length
    this.plain.append(bytes)
    if (!isUrgent && this.plain.bytes.length > limit) this.skipScrolledAway(rows)
    if (isUrgent || this.plain.bytes.length > limit) this.makeDue(offer)
  }

  /** Makes all output so far due. */
  makeDue(offer?: Offer): void {
    const { bytes } = this.plain
    if (bytes.length === 0) return
    this.due.push({ bytes, offer })
    this.dueBytes += bytes.length + pieceOverhead
    this.plain = new Head(Infinity)
  }

  takePart(): Part {
    const part = this.due.shift()
    if (part !== undefined) this.dueBytes -= part.bytes.length + pieceOverhead
    return part ?? { bytes: noBytes, offer: undefined }
  }

  takeAll(): Buffer {
    this.makeDue()
    this.dueBytes = 0
    return Buffer.concat(this.due.splice(0).map(({ bytes }) => bytes))
  }

  /** Plain lines that later ones push out of the scrollback leave no trace, so they need not be emulated. */
  private skipScrolledAway(rows: number): void {
    const { bytes } = this.plain
    const cut = scrolledAwayUntil(bytes, rows)
    const skippable = cut > 0 && bytes[cut - 1] === CR && !otherModeChanges.some((byte) => bytes.includes(byte))
    if (skippable) this.plain.skip(cut - 1)
  }
}
