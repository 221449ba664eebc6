// Finds the rendered lines of a log that match a pattern.
import { Effect } from "effect"
import type { InvalidOptions } from "../../model/errors.ts"
import type { Search } from "../../model/reading.ts"
import { matchEach } from "../text/matching.ts"
import { inOneSlice } from "../text/pace.ts"
import { Renderer } from "../text/Renderer.ts"
import type { Stretch } from "../text/rows.ts"
import { type Readable, runsFrom } from "./reads.ts"

/** Longer lines are searched in pieces. */
const longestLine = 1024 * 1024
/** A row can begin after a newline, and where the cursor is placed. */
const rowStarts = /(?<=\n)|(?=\x1b\[[\d;]*[Hd])/

/** Where a walk through a log has got to. */
interface Walk {
  cursor: number
  /** The cursor after the last newline or gap. */
  lineStart: number
  droppedBytes: number
}

/** The lines without their newlines, a slice's worth at a time. */
function* linesOf(source: Readable, walk: Walk): Generator<ReadonlyArray<Stretch>, void> {
  let renderer = new Renderer(source.size, walk.cursor > 0)
  let open: Stretch | undefined
  const joined = (rows: ReadonlyArray<Stretch>, isEnd: boolean): ReadonlyArray<Stretch> => {
    const lines: Array<Stretch> = []
    for (const [index, row] of rows.entries()) {
      open = open === undefined ? row : { text: open.text + row.text, mark: open.mark }
      const ends = row.text.endsWith("\n")
      if (!ends && open.text.length < longestLine && !(isEnd && index === rows.length - 1)) continue
      lines.push({ text: source.mask(ends ? open.text.slice(0, -1) : open.text), mark: open.mark })
      open = undefined
    }
    return lines
  }
  for (const { dropped, bytes } of runsFrom(source, walk.cursor)) {
    if (dropped > 0) {
      yield joined(renderer.unsettled, true)
      renderer = new Renderer(source.size, true)
      walk.droppedBytes += dropped
      walk.lineStart = walk.cursor += dropped
    }
    let start = 0
    for (const piece of bytes.toString("latin1").split(rowStarts)) {
      renderer.write(bytes.toString("utf8", start, (start += piece.length)), walk.cursor)
      walk.cursor += piece.length
      if (piece.endsWith("\n")) walk.lineStart = walk.cursor
    }
    yield joined(renderer.takeSettled(), false)
  }
  yield joined(renderer.unsettled, true)
}

export const searchLog = Effect.fnUntraced(function* (
  source: Readable,
  pattern: string | RegExp,
  from: number,
  limit: number,
  context: number | undefined,
): Effect.fn.Return<Search, InvalidOptions> {
  const walk: Walk = { cursor: from, lineStart: from, droppedBytes: 0 }
  const slices = linesOf(source, walk)
  const matches: Array<Search["matches"][number]> = []
  const around = context ?? 0
  /** The last lines of earlier slices, and the lists of lines after a match that are not full yet. */
  let [earlier, unfilled]: [Array<string>, Array<Array<string>>] = [[], []]
  /** Where the first match beyond the limit is. */
  let next: number | undefined
  while (next === undefined || unfilled.length > 0) {
    const { value: lines } = yield* inOneSlice(source, () => slices.next())
    if (lines === undefined) break
    const texts = lines.map(({ text }) => text)
    const known = earlier.concat(texts)
    for (const after of unfilled) after.push(...texts.slice(0, around - after.length))
    for (const [index] of next === undefined ? yield* matchEach(source, "pattern", pattern, texts) : []) {
      const { text, mark: cursor } = lines[index] ?? { text: "", mark: from }
      if (matches.length === limit) {
        next = Math.max(cursor, from + 1)
        break
      }
      const at = earlier.length + index
      const [before, after] = [known.slice(Math.max(0, at - around), at), known.slice(at + 1, at + 1 + around)]
      matches.push(context === undefined ? { text, cursor } : { text, cursor, before, after })
      unfilled.push(after)
    }
    unfilled = unfilled.filter(({ length }) => length < around)
    earlier = known.slice(Math.max(0, known.length - around))
  }
  const { cursor, lineStart, droppedBytes } = walk
  if (next !== undefined) return { matches, cursor: next, more: true, droppedBytes }
  // A last line that may still grow is searched again next time, unless it has matched.
  const again = !source.complete && cursor - lineStart < longestLine / 2 && (matches.at(-1)?.cursor ?? -1) < lineStart
  return { matches, cursor: again ? lineStart : cursor, more: false, droppedBytes }
})
