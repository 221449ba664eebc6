// The first bytes of a stream. As far as they are valid UTF-8 they can be kept as text alone, which is what a result needs.
import { isAscii, isUtf8 } from "node:buffer"
import type { Effect } from "../effect.ts"
import { yieldIfBusy } from "../model/yieldIfBusy.ts"
import { Head } from "./buffers.ts"
import { wholeCharacters } from "./text/boundaries.ts"

/** Text is made in pieces of this many bytes. Much longer ones would each need fresh pages, and shorter ones more memory. */
const piece = 32 * 1024
const decodedAtOnce = 1024 * 1024

export class StreamStart {
  /** How many bytes it has. */
  length = 0
  /** How many did not fit. */
  omitted = 0
  private readonly capacity: number
  private valid = ""
  /** The bytes that follow `valid`. */
  private readonly rest = new Head(Infinity)
  private hasInvalid = false
  /** The start of `rest` as text, and how many bytes that was made from. */
  private readonly decoded = { text: "", length: 0 }

  constructor(capacity: number) {
    this.capacity = capacity
  }

  /** With `asText` it decodes as it goes, while the job writes on. */
  append(bytes: Buffer, asText: boolean): void {
    const taken = Math.min(bytes.length, this.capacity - this.length)
    this.omitted += bytes.length - taken
    if (taken === 0) return
    this.length += this.rest.append(bytes.subarray(0, taken))
    const rest = this.rest.bytes
    if (!asText || rest.length > decodedAtOnce) return
    let done = 0
    while (!this.hasInvalid && done + piece <= rest.length) {
      const part = rest.subarray(done, done + wholeCharacters(rest.subarray(done, done + piece)))
      this.hasInvalid = !isUtf8(part)
      if (this.hasInvalid) break
      this.valid += part.toString()
      done += part.length
    }
    if (done > 0) this.rest.skip(done)
  }

  /** Call this after the last `append`. It decodes in pieces, so that `text` has little left to do. */
  *decode(): Effect.fn.Return<void> {
    const { decoded } = this
    while (this.omitted === 0 && this.rest.bytes.length > decoded.length + decodedAtOnce) {
      yield* yieldIfBusy
      const part = this.rest.bytes.subarray(decoded.length, decoded.length + decodedAtOnce)
      const length = wholeCharacters(part)
      decoded.text += part.toString("utf8", 0, length)
      decoded.length += length
    }
  }

  get text(): string {
    return this.valid + this.decoded.text + this.rest.bytes.toString("utf8", this.decoded.length)
  }

  get isText(): boolean {
    return isUtf8(this.wholeRest)
  }

  get bytes(): Buffer {
    return this.valid === "" ? this.wholeRest : Buffer.concat([Buffer.from(this.valid), this.wholeRest])
  }

  /** How many bytes `bytes` lacks of the whole stream. */
  get missing(): number {
    return this.omitted + this.rest.bytes.length - this.wholeRest.length
  }

  /** About how much memory it, or its text, takes. A string that is not ASCII can take two bytes for each of its source's. */
  get heldBytes(): number {
    const { bytes } = this.rest
    return this.length * (this.valid.length + bytes.length === this.length && isAscii(bytes) ? 1 : 2)
  }

  /** A character that the cap cut in two is omitted whole. */
  private get wholeRest(): Buffer {
    const { bytes } = this.rest
    return this.omitted === 0 ? bytes : bytes.subarray(0, wholeCharacters(bytes))
  }
}
