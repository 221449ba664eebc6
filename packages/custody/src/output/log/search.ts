// Finds the rendered lines of a log that match a pattern.
import { Effect } from "../../effect.ts"
import type { InvalidOptions } from "../../model/errors.ts"
import type { Search, SearchOptions } from "../../model/reading.ts"
import { matchEach } from "../text/matching.ts"
import { yieldIfBusy } from "../../model/yieldIfBusy.ts"
import type { LogSource } from "./reads.ts"
import { linesOf, longestLine, type Walk } from "./renderedLines.ts"

export const searchLog = Effect.fnUntraced(function* (
  source: LogSource,
  pattern: string | RegExp,
  { cursor: from = 0, limit = 100, context, fromLine = 1 }: SearchOptions,
): Effect.fn.Return<Search, InvalidOptions> {
  const walk: Walk = { cursor: from, lineStart: from, droppedBytes: 0 }
  const slices = linesOf(source, walk)
  const matches: Array<Search["matches"][number]> = []
  const around = context ?? 0
  /** The last lines of earlier slices. */
  let earlier: Array<string> = []
  /** The `after` lists of matches that still lack some lines. */
  let unfilled: Array<Array<string>> = []
  /** Where the first match beyond the limit is. */
  let next: number | undefined
  let passed = 0
  while (next === undefined || unfilled.length > 0) {
    yield* yieldIfBusy
    const { value: lines } = slices.next()
    if (lines === undefined) break
    const texts = lines.map(({ text }) => text)
    const known = earlier.concat(texts)
    for (const after of unfilled) after.push(...texts.slice(0, around - after.length))
    const isSought = next === undefined && passed + lines.length >= fromLine
    for (const [index] of isSought ? yield* matchEach("pattern", pattern, texts) : []) {
      const line = passed + index + 1
      if (line < fromLine) continue
      const { text, mark: cursor } = lines[index] ?? { text: "", mark: from }
      if (matches.length === limit) {
        next = Math.max(cursor, from + 1)
        break
      }
      const at = earlier.length + index
      const [before, after] = [known.slice(Math.max(0, at - around), at), known.slice(at + 1, at + 1 + around)]
      matches.push(context === undefined ? { text, cursor, line } : { text, cursor, line, before, after })
      unfilled.push(after)
    }
    passed += lines.length
    unfilled = unfilled.filter(({ length }) => length < around)
    earlier = known.slice(Math.max(0, known.length - around))
  }
  const { cursor, lineStart, droppedBytes } = walk
  if (next !== undefined) return { matches, cursor: next, more: true, droppedBytes }
  // A last line that may still grow is searched again next time, unless it has matched.
  const again = !source.complete && cursor - lineStart < longestLine / 2 && (matches.at(-1)?.cursor ?? -1) < lineStart
  return { matches, cursor: again ? lineStart : cursor, more: false, droppedBytes }
})
