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
  private readonly valid: Array<string> = []
  /** The bytes that follow `valid`. */
  private readonly rest: Head
  private hasInvalid = false
  /** The start of `rest` as text, and how many bytes that was made from. */
  private readonly decoded = { text: "", length: 0 }

  constructor(capacity: number) {
    this.capacity = capacity
    this.rest = new Head(capacity)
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
      this.valid.push(part.toString())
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
    // Unlike `join`, this copies nothing.
    const valid = this.valid.reduce((text, part) => text + part, "")
    return valid + this.decoded.text + this.rest.bytes.toString("utf8", this.decoded.length)
  }

  get isText(): boolean {
    return isUtf8(this.wholeRest)
  }

  /** What it has now. The last part is valid only until the next `append` with `asText`. */
  get parts(): Array<string | Buffer> {
    return [...this.valid, this.wholeRest]
  }

  get bytes(): Buffer {
    const rest = this.wholeRest
    if (this.valid.length === 0) return rest
    const bytes = Buffer.allocUnsafe(this.length + this.omitted - this.missing)
    rest.copy(
      bytes,
      this.valid.reduce((at, part) => at + bytes.write(part, at), 0),
    )
    return bytes
  }

  /** How many bytes `bytes` lacks of the whole stream. */
  get missing(): number {
    return this.omitted + this.rest.bytes.length - this.wholeRest.length
  }

  /** About how much memory it, or its text, takes. A string that is not ASCII can take two bytes for each of its source's. */
  get heldBytes(): number {
    const { bytes } = this.rest
    const characters = this.valid.reduce((sum, { length }) => sum + length, bytes.length)
    return this.length * (characters === this.length && isAscii(bytes) ? 1 : 2)
  }

  /** A character that the cap cut in two is omitted whole. */
  private get wholeRest(): Buffer {
    const { bytes } = this.rest
    return this.omitted === 0 ? bytes : bytes.subarray(0, wholeCharacters(bytes))
  }
}
