import { isUtf8 } from "node:buffer"
import type { Line, OutputChunk, StreamName } from "../model/reading.ts"
import { wholeCharacters } from "./text/boundaries.ts"

const LF = 0x0a

/** A reason why the bytes cannot be given as exact lines. `after` is how many lines of the batch came before it. */
export interface LineError {
  readonly reason: "LineTooLong" | "NotText"
  readonly after: number
}

export interface LineBatch {
  readonly lines: ReadonlyArray<Line>
  readonly errors: ReadonlyArray<LineError>
}

/** Cuts each stream into lines, which end at LF or CRLF. A line over `maxBytes` is reported, and comes in pieces. */
export class Lines {
  private readonly unfinished = { stdout: { parts: [], size: 0 }, stderr: { parts: [], size: 0 } } as Record<
    StreamName,
    { parts: Array<Uint8Array>; size: number }
  >
  private readonly maxBytes: number
  private readonly isTranscoded: boolean

  /** In output that was transcoded, U+FFFD already stands for the bytes that were not text. */
  constructor(maxBytes: number, isTranscoded: boolean = false) {
    this.isTranscoded = isTranscoded
    this.maxBytes = maxBytes
  }

  /**
   * The chunks are kept, so the caller must not reuse their memory. With `isLast`, what is left of each stream is a
   * line too.
   */
  split(chunks: ReadonlyArray<OutputChunk>, isLast: boolean = false): LineBatch {
    const batch = { lines: [] as Array<Line>, errors: [] as Array<LineError> }
    for (const { stream, data } of chunks) {
      // The unfinished line is finished by itself, so that the rest of the chunk need not be copied.
      const end = this.unfinished[stream].size > 0 ? data.indexOf(LF) + 1 : 0
      for (const part of end > 0 ? [data.subarray(0, end), data.subarray(end)] : [data]) {
        const unfinished = this.unfinished[stream]
        unfinished.parts.push(part)
        unfinished.size += part.length
        if (unfinished.size > this.maxBytes + 1 || part.includes(LF)) this.cut(stream, batch, false)
      }
    }
    if (isLast) for (const stream of ["stdout", "stderr"] as const) this.cut(stream, batch, true)
    return batch
  }

  private cut(
    stream: StreamName,
    { lines, errors }: { lines: Array<Line>; errors: Array<LineError> },
    isLast: boolean,
  ): void {
    const { parts } = this.unfinished[stream]
    const [only] = parts
    let rest =
      only && parts.length === 1 ? Buffer.from(only.buffer, only.byteOffset, only.length) : Buffer.concat(parts)
    const take = (length: number): Buffer => {
      const taken = rest.subarray(0, length)
      rest = rest.subarray(length)
      return taken
    }
    while (rest.length > 0) {
      // No line within this window can be too long. Its end may hold the CRLF of a line that just fits.
      const window =
        rest[this.maxBytes] === 0x0d && rest.indexOf(LF) === this.maxBytes + 1 ? this.maxBytes + 1 : this.maxBytes
      const end = rest.lastIndexOf(LF, window) + 1
      const isTooLong = end === 0 && rest.length > this.maxBytes + (rest.at(-1) === 0x0d && !isLast ? 1 : 0)
      if (end === 0 && !isTooLong && !isLast) break
      if (isTooLong) errors.push({ reason: "LineTooLong", after: lines.length })
      const bytes = take(isTooLong ? wholeCharacters(rest.subarray(0, this.maxBytes)) : end || rest.length)
      const texts = bytes.toString().split(bytes.includes(0x0d) ? /\r?\n/ : "\n")
      if (end > 0) texts.pop()
      if (!isUtf8(bytes) || (this.isTranscoded && bytes.includes("\uFFFD")))
        errors.push({ reason: "NotText", after: lines.length + texts.findIndex((text) => text.includes("\uFFFD")) })
      for (const text of texts) lines.push({ stream, text })
    }
    this.unfinished[stream] = { parts: rest.length > 0 ? [rest] : [], size: rest.length }
  }
}
