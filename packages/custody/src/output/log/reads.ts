// Ways to read a log: from a cursor, by its last lines, and as an excerpt.
import type { Read } from "../../model/reading.ts"
import { noBytes } from "../buffers.ts"
import { firstCharacter, wholeCharacters, wholeSequences } from "../text/boundaries.ts"
import type { Display } from "../text/Excerpter.ts"
import { atOnce, type Steps } from "../../model/steps.ts"
import { hasMoves, movesBytes, Renderer, sliceBytes } from "../text/Renderer.ts"
import { textOf } from "../text/rows.ts"
import { gapMarker } from "../text/text.ts"
import type { Log, Slice } from "./Log.ts"

/** A log, and what is needed to show it as text. */
export interface Readable extends Display {
  readonly log: Pick<Log, "size" | "slice">
  /** Whether the log has stopped growing. */
  readonly complete: boolean
}

/** Bytes without a gap among them. */
export interface Run {
  readonly dropped: number
  readonly bytes: Buffer
  readonly cursor: number
}

/** Reads up to the next gap, and leaves an unfinished sequence. With `mustAdvance` it cuts one that fills the limit. */
const readRun = ({ log, complete }: Readable, from: number, limit: number, mustAdvance: boolean = true): Run => {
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
export const step = 64 * 1024

/** Reads as much as can be rendered in one slice. */
export const readSlice = (source: Readable, from: number, limit: number, mustAdvance: boolean = true): Run => {
  const run = readRun(source, from, Math.min(limit, step), mustAdvance)
  return run.bytes.length > movesBytes && hasMoves(run.bytes) ? readRun(source, from, movesBytes) : run
}

/** The same source for a walk in small slices, each of which would otherwise open the log's file. */
export const readingAhead = (source: Readable): Readable => {
  let [start, ahead] = [0, noBytes]
  const slice = (cursor: number, limit: number): Slice => {
    if (cursor < start || cursor + limit > start + ahead.length) {
      const { dropped, bytes } = source.log.slice(cursor, Math.max(limit, 4 * step))
      start = cursor + dropped
      ahead = bytes
    }
    const offset = Math.max(0, cursor - start)
    return { dropped: start + offset - cursor, bytes: ahead.subarray(offset, offset + limit) }
  }
  return { log: { size: source.log.size, slice }, complete: source.complete, size: source.size, mask: source.mask }
}

/** The next `limit` bytes that are logged by now, a slice at a time. */
export function* runsFrom(source: Readable, from: number, limit: number, most: number = step): Generator<Run, void> {
  const end = source.log.size
  for (let [cursor, room] = [from, limit]; cursor < end && room > 0;) {
    const run = readSlice(source, cursor, Math.min(room, most), cursor === from)
    if (run.cursor === cursor) return
    yield run
    cursor = run.cursor
    room -= run.bytes.length
  }
}

/** Moves and repeats can make more text than there were bytes. A read ends early once it has this much more. */
const mostGrowth = 16 * 1024 * 1024

export function* readFrom(source: Readable, from: number, limit: number): Steps<Read> {
  const data = Buffer.alloc(Math.min(limit, source.log.size - from))
  let renderer = new Renderer(source.size, from > 0)
  let [text, unmasked, length, cursor, droppedBytes] = ["", "", 0, from, 0]
  for (const run of runsFrom(source, from, data.length)) {
    if (run.dropped > 0) {
      text += source.mask(unmasked + renderer.text) + gapMarker(run.dropped)
      unmasked = ""
      renderer = new Renderer(source.size, true)
    }
    renderer.write(run.bytes.toString())
    // Whole lines are masked together, so that a slice's end cannot divide a secret.
    unmasked += textOf(renderer.takeSettled())
    const whole = unmasked.length > step && !unmasked.includes("\n") ? unmasked.length : unmasked.lastIndexOf("\n") + 1
    text += source.mask(unmasked.slice(0, whole))
    unmasked = unmasked.slice(whole)
    length += run.bytes.copy(data, length)
    droppedBytes += run.dropped
    cursor = run.cursor
    if (text.length > limit + mostGrowth) break
    yield
  }
  return {
    text: text + source.mask(unmasked + renderer.text),
    data: data.subarray(0, length),
    cursor,
    droppedBytes,
    more: cursor < source.log.size && readRun(source, cursor, sliceBytes).cursor > cursor,
    ended: source.complete && cursor >= source.log.size,
  }
}

/** Where the last `count` lines begin, or -1 if no other line comes before them. */
function* startOfLast(count: number, text: string | Buffer): Steps<number> {
  let newline = text.length - 1
  for (let found = 0; found < count; found++) {
    if (newline <= 0 || (newline = text.lastIndexOf("\n", newline - 1)) < 0) return -1
    if (found % sliceBytes === 0) yield
  }
  return newline + 1
}

/** The last `count` lines of text, within the last `limit` bytes. Its `data` has the last lines as they were logged. */
export function* lastLines(source: Readable, count: number, limit: number): Steps<Read> {
  for (let window = Math.min(step, limit); ; window = Math.min(window * 4, limit)) {
    const start = Math.max(0, source.log.size - window)
    const from = start === 0 ? 0 : start + firstCharacter(source.log.slice(start, 3).bytes)
    const read = yield* readFrom(source, from, window)
    const first = yield* startOfLast(count, read.text)
    if (first < 0 && start > 0 && window < limit) continue
    const [text, data] = [
      read.text.slice(Math.max(0, first)),
      Buffer.from(read.data.buffer, read.data.byteOffset, read.data.length),
    ]
    return {
      ...read,
      text,
      data: data.subarray(Math.max(0, yield* startOfLast(count, data))),
      droppedBytes: first < 0 || text.includes(" bytes omitted ...]\n") ? read.droppedBytes : 0,
    }
  }
}

/** The same at once, for a small `limit`. */
export const readLastLines = (source: Readable, count: number, limit: number): Read =>
  atOnce(lastLines(source, count, limit))
