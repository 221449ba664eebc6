// Ways to read a log: from a cursor, and by its last lines.
import { Effect } from "../../effect.ts"
import type { Read } from "../../model/reading.ts"
import { noBytes } from "../buffers.ts"
import { firstCharacter, wholeCharacters, wholeSequences } from "../text/boundaries.ts"
import type { TextContext } from "../text/Excerpter.ts"
import { yieldIfBusy } from "../../model/yieldIfBusy.ts"
import { hasMoves, movesBytes, Renderer, sliceBytes } from "../text/Renderer.ts"
import { textOf } from "../text/rows.ts"
import { gapMarker } from "../text/text.ts"
import type { Log, Slice } from "./Log.ts"

/** A log, and what is needed to show it as text. */
export interface LogSource extends TextContext {
  readonly log: Pick<Log, "size" | "slice">
  /** Whether the log has stopped growing. */
  readonly complete: boolean
}

/** Bytes of a log that have no gap among them. `dropped` counts the gap before them, and `cursor` is their end. */
export interface LogRange {
  readonly dropped: number
  readonly bytes: Buffer
  readonly cursor: number
}

/**
 * Reads up to the next gap, and stops before an unfinished sequence. With `mustAdvance` it cuts a sequence that alone
 * fills the limit.
 */
const readRange = (
  { log, complete }: LogSource,
  from: number,
  limit: number,
  mustAdvance: boolean = true,
): LogRange => {
  const { dropped, bytes: first } = log.slice(from, limit)
  const parts = [first]
  let length = first.length
  let beforeGap = false
  while (length < limit && from + dropped + length < log.size) {
    const next = log.slice(from + dropped + length, limit - length)
    beforeGap = next.dropped > 0
    if (beforeGap) break
    parts.push(next.bytes)
    length += next.bytes.length
  }
  const bytes = parts.length === 1 ? first : Buffer.concat(parts)
  const atEnd = from + dropped + length >= log.size
  const whole = beforeGap || (atEnd && complete) ? length : wholeSequences(bytes)
  const end = whole > 0 || atEnd || !mustAdvance ? whole : wholeCharacters(bytes) || length
  const start = dropped > 0 ? Math.min(end, firstCharacter(bytes)) : 0
  return { dropped: dropped + start, bytes: bytes.subarray(start, end), cursor: from + dropped + end }
}

/** How much is read at a time when walking a log. */
export const readBytes = 64 * 1024

/** Reads as much as can be rendered in one slice. */
export const readSlice = (source: LogSource, from: number, limit: number, mustAdvance: boolean = true): LogRange => {
  const range = readRange(source, from, Math.min(limit, readBytes), mustAdvance)
  return range.bytes.length > movesBytes && hasMoves(range.bytes) ? readRange(source, from, movesBytes) : range
}

/** Wraps a source with a read-ahead buffer. Otherwise each small slice of a walk would open the log's file. */
export const readingAhead = (source: LogSource): LogSource => {
  let start = 0
  let ahead = noBytes
  const slice = (cursor: number, limit: number): Slice => {
    if (cursor < start || cursor + limit > start + ahead.length) {
      const { dropped, bytes } = source.log.slice(cursor, Math.max(limit, 4 * readBytes))
      start = cursor + dropped
      ahead = bytes
    }
    const offset = Math.max(0, cursor - start)
    return { dropped: start + offset - cursor, bytes: ahead.subarray(offset, offset + limit) }
  }
  return { log: { size: source.log.size, slice }, complete: source.complete, size: source.size, mask: source.mask }
}

/** The next `limit` bytes that are logged by now, a slice at a time. */
export function* rangesFrom(
  source: LogSource,
  from: number,
  limit: number,
  most: number = readBytes,
): Generator<LogRange, void> {
  const end = source.log.size
  for (let [cursor, room] = [from, limit]; cursor < end && room > 0;) {
    const range = readSlice(source, cursor, Math.min(room, most), cursor === from)
    if (range.cursor === cursor) return
    yield range
    cursor = range.cursor
    room -= range.bytes.length
  }
}

/**
 * A renderer for the output from this cursor on. The line before it gives the column, without which a row would wrap in
 * the wrong place, and a program's next move would land on the wrong text.
 */
export const rendererAt = (source: LogSource, from: number): Renderer => {
  if (from === 0) return new Renderer(source.size)
  const start = Math.max(0, from - movesBytes)
  const { bytes, cursor } = readRange(source, start, from - start)
  const before = bytes.subarray(0, Math.max(0, from - (cursor - bytes.length)))
  const line = new Renderer(source.size, true)
  line.write(before.toString("utf8", before.lastIndexOf(0x0a) + 1))
  return line.following(from)
}

/** Moves and repeats can make more text than there were bytes. A read ends early once it has this much more. */
const mostGrowth = 16 * 1024 * 1024

/** Renders ranges of a log, and puts a gap line where bytes are missing between them. */
class RangeRenderer {
  /** The masked text that later output cannot change. */
  settled = ""
  private unmasked = ""
  private renderer: Renderer
  private readonly context: TextContext

  constructor(source: LogSource, from: number) {
    this.context = source
    this.renderer = rendererAt(source, from)
  }

  get text(): string {
    return this.settled + this.context.mask(this.unmasked + this.renderer.text)
  }

  write({ dropped, bytes }: LogRange): void {
    if (dropped > 0) {
      this.settled = this.text + gapMarker(dropped)
      this.unmasked = ""
      this.renderer = new Renderer(this.context.size, true)
    }
    this.renderer.write(bytes.toString())
    // Whole lines are masked together, so that a slice's end cannot divide a secret.
    const text = this.unmasked + textOf(this.renderer.takeSettled())
    const whole = text.length > readBytes && !text.includes("\n") ? text.length : text.lastIndexOf("\n") + 1
    this.settled += this.context.mask(text.slice(0, whole))
    this.unmasked = text.slice(whole)
  }
}

export const readFrom = Effect.fnUntraced(function* (
  source: LogSource,
  from: number,
  limit: number,
): Effect.fn.Return<Read> {
  const data = Buffer.alloc(Math.min(limit, source.log.size - from))
  const renderer = new RangeRenderer(source, from)
  let length = 0
  let cursor = from
  let droppedBytes = 0
  for (const range of rangesFrom(source, from, data.length)) {
    yield* yieldIfBusy
    renderer.write(range)
    length += range.bytes.copy(data, length)
    droppedBytes += range.dropped
    cursor = range.cursor
    if (renderer.settled.length > limit + mostGrowth) break
  }
  return {
    text: renderer.text,
    data: data.subarray(0, length),
    cursor,
    droppedBytes,
    more: cursor < source.log.size && readRange(source, cursor, sliceBytes).cursor > cursor,
    ended: source.complete && cursor >= source.log.size,
  }
})

/** The cursor of the first whole character in the last `length` bytes of the log. */
export const cursorOfLast = ({ log }: LogSource, length: number): number => {
  const start = log.size - length
  return start <= 0 ? 0 : start + firstCharacter(log.slice(start, 3).bytes)
}

/** Where the last `count` lines begin, or -1 if no other line comes before them. */
const startOfLast = (count: number, text: string | Uint8Array): number => {
  let start = text.length
  for (let found = 0; found < count; start--) {
    if (start <= 1) return -1
    if ((typeof text === "string" ? text.charCodeAt(start - 2) : text[start - 2]) === 0x0a) found++
  }
  return start
}

/** The last `count` lines of text, within the last `limit` bytes. Its `data` has the last lines as they were logged. */
export const lastLines = Effect.fnUntraced(function* (
  source: LogSource,
  count: number,
  limit: number,
): Effect.fn.Return<Read> {
  for (let window = Math.min(readBytes, limit); ; window = Math.min(window * 4, limit)) {
    const from = cursorOfLast(source, window)
    const read = yield* readFrom(source, from, window)
    yield* yieldIfBusy
    const first = startOfLast(count, read.text)
    if (first < 0 && from > 0 && window < limit) continue
    yield* yieldIfBusy
    const text = read.text.slice(Math.max(0, first))
    return {
      ...read,
      text,
      data: read.data.subarray(Math.max(0, startOfLast(count, read.data))),
      droppedBytes: first < 0 || text.includes(" bytes omitted ...]\n") ? read.droppedBytes : 0,
    }
  }
})

/** The text of `lastLines`, without yielding. So `limit` must be a few KiB at most. */
export const lastLinesNow = (source: LogSource, count: number, limit: number): string => {
  const from = cursorOfLast(source, limit)
  const renderer = new RangeRenderer(source, from)
  for (const range of rangesFrom(source, from, limit)) renderer.write(range)
  const { text } = renderer
  return text.slice(Math.max(0, startOfLast(count, text)))
}
