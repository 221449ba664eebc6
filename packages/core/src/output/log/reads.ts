// Ways to read a log: from a cursor, by its last lines, as an excerpt, and by search.
import { Effect } from "effect"
import type { Read, Search } from "../../model/reading.ts"
import { firstCharacter, wholeCharacters, wholeSequences } from "../text/boundaries.ts"
import { noBytes } from "../buffers.ts"
import type { Log } from "./Log.ts"
import { type Excerpt, excerpt, gapMarker } from "../text/text.ts"
import { rawPerText } from "../text/Transcript.ts"

/** A log, and what is needed to show it as text. */
export interface Readable {
  readonly log: Log
  /** Whether the log has stopped growing. */
  readonly complete: boolean
  readonly clean: (raw: string) => string
}

/** Bytes without a gap among them. */
export interface Run {
  readonly dropped: number
  readonly bytes: Buffer
  readonly cursor: number
}

/** Reads up to the next gap. It leaves an unfinished sequence for the next read, unless no read could finish it. */
export const readRun = ({ log, complete }: Readable, from: number, limit: number): Run => {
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
  const end = whole > 0 || atEnd ? whole : wholeCharacters(bytes) || length
  const start = dropped > 0 ? Math.min(end, firstCharacter(bytes)) : 0
  return { dropped: dropped + start, bytes: bytes.subarray(start, end), cursor: from + dropped + end }
}

export const readFrom = (source: Readable, from: number, limit: number): Read => {
  const runs: Array<Run> = []
  let [cursor, room] = [from, limit]
  do {
    const run = readRun(source, cursor, room)
    runs.push(run)
    cursor = run.cursor
    room -= run.bytes.length
  } while (room > 0 && source.log.slice(cursor, 1).dropped > 0)
  const textOf = ({ dropped, bytes }: Run): string =>
    (dropped > 0 ? gapMarker(dropped) : "") + source.clean(bytes.toString())
  return {
    text: runs.map(textOf).join(""),
    data: Buffer.concat(runs.map(({ bytes }) => bytes)),
    cursor,
    droppedBytes: runs.reduce((sum, { dropped }) => sum + dropped, 0),
    more: cursor < source.log.size && readRun(source, cursor, step).cursor > cursor,
    ended: source.complete && cursor >= source.log.size,
  }
}

/** How much is read at a time when walking a log. */
export const step = 64 * 1024

/** The last `count` lines, within the last `limit` bytes. */
export const readLastLines = (source: Readable, count: number, limit: number): Read => {
  for (let window = Math.min(step, limit); ; window = Math.min(window * 4, limit)) {
    const { data, cursor } = readFrom(source, Math.max(0, source.log.size - window), window)
    let newline = data.length - 1
    let found = 0
    while (found < count && newline > 0 && (newline = data.lastIndexOf(0x0a, newline - 1)) >= 0) found++
    if (found === count) return readFrom(source, cursor - data.length + newline + 1, limit)
    if (window >= source.log.size) return readFrom(source, 0, limit)
    if (window === limit) return readFrom(source, source.log.size - window + firstCharacter(data), limit)
  }
}

/** All from the cursor on, cut to its head and tail like a result's `text`. */
export const readExcerpt = (source: Readable, from: number, limit: number): Excerpt & { readonly cursor: number } => {
  const window = limit * rawPerText
  const first = readRun(source, from, window)
  let last: Run = first.dropped > 0 ? first : { dropped: 0, bytes: noBytes, cursor: first.cursor }
  for (let next = Math.max(first.cursor, source.log.size - window); next < source.log.size; next = last.cursor) {
    const run = readRun(source, next, window)
    if (run.cursor === next) break
    last = run
  }
  const head = first.dropped > 0 ? noBytes : first.bytes
  const gap = last.cursor - from - head.length - last.bytes.length
  return { ...excerpt({ head, gap, tail: last.bytes }, limit, source.clean), cursor: last.cursor }
}

/** Where the first match ends, or -1. Unlike `RegExp.test`, it keeps no state between calls. */
export const matchEnd = (pattern: string | RegExp, text: string): number => {
  if (typeof pattern === "string") return text.includes(pattern) ? text.indexOf(pattern) + pattern.length : -1
  const match = new RegExp(pattern.source, pattern.flags.replace(/[gy]/g, "")).exec(text)
  return match === null ? -1 : match.index + match[0].length
}

/** Longer lines are searched in pieces. */
const longestLine = 1024 * 1024

export const searchLog = Effect.fnUntraced(function* (
  source: Readable,
  pattern: string | RegExp,
  from: number,
  limit: number,
): Effect.fn.Return<Search> {
  const matches: Array<Search["matches"][number]> = []
  let [cursor, droppedBytes] = [from, 0]
  const end = source.log.size
  while (cursor < end) {
    let run = readRun(source, cursor, step)
    if (!run.bytes.includes(0x0a)) run = readRun(source, cursor, longestLine)
    if (run.cursor === cursor) break
    droppedBytes += run.dropped
    cursor += run.dropped
    const lines = run.bytes.subarray(0, run.bytes.lastIndexOf(0x0a) + 1 || undefined)
    for (let start = 0; start < lines.length;) {
      const next = lines.indexOf(0x0a, start) + 1 || lines.length
      const text = source.clean(lines.toString("utf8", start, next)).replace(/\n$/, "")
      if (matchEnd(pattern, text) >= 0) {
        if (matches.length === limit) return { matches, cursor: cursor + start, more: true, droppedBytes }
        matches.push({ text, cursor: cursor + start })
      }
      start = next
    }
    // A last line that may still grow is searched again next time, unless it has matched.
    const growing =
      !source.complete &&
      lines.at(-1) !== 0x0a &&
      lines.length < longestLine / 2 &&
      source.log.slice(run.cursor, 1).dropped === 0
    if (growing && matches.at(-1)?.cursor !== cursor) break
    cursor += lines.length
    yield* Effect.yieldNow
  }
  return { matches, cursor, more: false, droppedBytes }
})
