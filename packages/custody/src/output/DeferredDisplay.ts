// Holds back the display of a stream that a program reads as data, until somebody looks at the job. Masking and
// rendering all of it would slow that program down.
import type { StreamName } from "../model/reading.ts"
import { Tail } from "./buffers.ts"
import type { Masking } from "./redact/Masking.ts"

/** How many of the newest bytes wait for somebody to look. They are enough for the tail of a result's `text`. */
const kept = 32 * 1024

export class DeferredDisplay {
  private stream: StreamName | undefined
  private newest: Tail | undefined
  private credit = 0
  private creditedAt = -Infinity
  private readonly allowance: number
  private readonly masking: Masking
  private readonly skip: (bytes: number) => void

  /**
   * Up to `allowance` bytes at once, and as many each second, are displayed in full. Most of a faster flood is skipped.
   */
  constructor(masking: Masking, allowance: number, skip: (bytes: number) => void) {
    this.masking = masking
    this.allowance = allowance
    this.skip = skip
  }

  /** How many bytes have come since the display last got any. */
  get length(): number {
    return this.newest === undefined ? 0 : this.newest.omitted + this.newest.length
  }

  append(stream: StreamName, bytes: Buffer): void {
    if (stream !== this.stream) this.show()
    const newest = (this.newest ??= new Tail(kept + this.masking.secrets.reach))
    if (bytes.length > newest.room && this.canAfford(newest.length + bytes.length)) {
      this.show()
      this.masking.push(stream, bytes)
    } else {
      this.stream = stream
      newest.append(bytes)
    }
  }

  /** Sends the deferred output to the display. */
  show(): void {
    const { stream, newest, masking } = this
    if (stream === undefined || newest === undefined) return
    const { bytes, omitted } = newest
    this.stream = undefined
    newest.clear()
    if (omitted === 0) return masking.push(stream, bytes)
    const { before, after } = masking.skipGap(stream, bytes)
    this.skip(before + omitted + after)
    masking.push(stream, bytes.subarray(after))
  }

  /** Once a flood has used up the allowance, all of it must be earned back first. That keeps the display's gaps few. */
  private canAfford(bytes: number): boolean {
    const [now, { allowance }] = [performance.now(), this]
    this.credit = Math.min(allowance, this.credit + ((now - this.creditedAt) * allowance) / 1000)
    this.creditedAt = now
    if (this.credit < (this.newest?.omitted === 0 ? bytes : allowance)) return false
    this.credit -= bytes
    return true
  }
}
