// Walks through a log by its rendered lines, each with the cursor at which it was begun.
import { Renderer, sliceBytes } from "../text/Renderer.ts"
import type { MarkedText } from "../text/rows.ts"
import { isPlain } from "../text/text.ts"
import { type LogSource, readingAhead, type LogRange, rangesFrom, rendererAt } from "./reads.ts"

/** Longer lines come in pieces. */
export const longestLine = 1024 * 1024
/** A row can begin after a line end, and where the cursor is placed. */
const rowStarts = /(?<=[\n\v\f])|(?=\x1b\[[\d;]*[Hd])/

/** Where a walk through a log has got to. */
export interface Walk {
  cursor: number
  /** The cursor after the last newline or gap. */
  lineStart: number
  droppedBytes: number
}

const withPlainText = (range: LogRange | void): (LogRange & { readonly plain: string | undefined }) | undefined => {
  if (range === undefined) return undefined
  const text = range.bytes.toString()
  return { ...range, plain: isPlain(text) ? text : undefined }
}

const plainRows = (text: string, bytes: Buffer, cursor: number): ReadonlyArray<MarkedText> => {
  const rows: Array<MarkedText> = []
  for (let [start, offset] = [0, 0]; start < text.length;) {
    const end = text.indexOf("\n", start) + 1 || text.length
    rows.push({ text: text.slice(start, end), mark: cursor + offset })
    offset = text.length === bytes.length ? end : bytes.indexOf(0x0a, offset) + 1
    start = end
  }
  return rows
}

/** The lines without their newlines, a slice's worth at a time. */
export function* linesOf(source: LogSource, walk: Walk): Generator<ReadonlyArray<MarkedText>, void> {
  let renderer = rendererAt(source, walk.cursor)
  let open: MarkedText | undefined
  const joined = (rows: ReadonlyArray<MarkedText>, isEnd: boolean): ReadonlyArray<MarkedText> => {
    const lines: Array<MarkedText> = []
    for (const [index, row] of rows.entries()) {
      open = open === undefined ? row : { text: open.text + row.text, mark: open.mark }
      const ends = row.text.endsWith("\n")
      if (!ends && open.text.length < longestLine && !(isEnd && index === rows.length - 1)) continue
      lines.push({ text: source.mask(ends ? open.text.slice(0, -1) : open.text), mark: open.mark })
      open = undefined
    }
    return lines
  }
  const ranges = rangesFrom(readingAhead(source), walk.cursor, Infinity, sliceBytes)
  let following = withPlainText(ranges.next().value)
  while (following !== undefined) {
    const { dropped, bytes, plain } = following
    following = withPlainText(ranges.next().value)
    if (dropped > 0) {
      yield joined(renderer.unsettled, true)
      renderer = new Renderer(source.size, true)
      walk.droppedBytes += dropped
      walk.lineStart = walk.cursor += dropped
    }
    // No move can reach plain lines that have a whole slice of plain lines after them, so they bypass the renderer.
    const isOutOfReach =
      following?.plain !== undefined && following.dropped === 0 && following.bytes.length > sliceBytes / 2
    if (plain !== undefined && isOutOfReach && renderer.flush()) {
      yield joined(renderer.takeSettled().concat(plainRows(plain, bytes, walk.cursor)), false)
    } else {
      let start = 0
      for (const { length } of bytes.toString("latin1").split(rowStarts)) {
        renderer.write(bytes.toString("utf8", start, start + length), walk.cursor + start)
        start += length
      }
      yield joined(renderer.takeSettled(), false)
    }
    if (bytes.includes(0x0a)) walk.lineStart = walk.cursor + bytes.lastIndexOf(0x0a) + 1
    walk.cursor += bytes.length
  }
  yield joined(renderer.unsettled, true)
}
