// Searches and ranges of a terminal's log, with numbered lines.
import { Effect } from "../../effect.ts"
import type { InvalidOptions, OutputLost } from "../../model/errors.ts"
import type { Job } from "../../Job.ts"

export interface LineRange {
  readonly fromLine?: number
  readonly toLine?: number
}

/** The most bytes that a search gives. In a failed build the first matches matter, and the model can ask for more. */
const searchLength = 6000
const longestLine = 2000

/** A search cuts a long line around the text that was looked for. A range gives the line whole. */
const clip = (line: string, sought: string | undefined): string => {
  if (sought === undefined || line.length <= longestLine) return line
  const start = Math.max(0, line.indexOf(sought) - longestLine / 4)
  const before = start > 0 ? "…" : ""
  const after = start + longestLine < line.length ? "…" : ""
  return before + line.slice(start, start + longestLine).toWellFormed() + after
}

/** Gives the matches in a range, or all of its lines, in the manner of `grep -n`, and says where to go on from. */
export const searchLog = Effect.fnUntraced(function* (
  job: Job,
  { fromLine = 1, toLine = Infinity }: LineRange,
  search: { readonly text: string; readonly context: number } | undefined,
  outputBytes: number,
): Effect.fn.Return<string, InvalidOptions | OutputLost> {
  const limit = search === undefined ? 2000 : 100
  const room = search === undefined ? outputBytes : Math.min(outputBytes, searchLength)
  const options = { fromLine, context: search?.context, limit: Math.max(1, Math.min(limit, toLine - fromLine + 1)) }
  const { matches, more, droppedBytes } = yield* job.search(search?.text ?? /^/, options)
  const hits = new Set(matches.map(({ line }) => line))
  const rows: Array<string> = []
  let last = 0
  let used = 0
  let next = more ? (matches.at(-1)?.line ?? 0) + 1 : Infinity
  for (const { line, text, before = [], after = [] } of matches.filter(({ line }) => line <= toLine)) {
    const first = line - before.length
    const fresh = [...before, text, ...after].flatMap((text, index) =>
      first + index > last
        ? [`${first + index}${hits.has(first + index) ? ":" : "-"} ${clip(text, search?.text)}`]
        : [],
    )
    used += fresh.reduce((sum, row) => sum + Buffer.byteLength(row) + 1, 0)
    if (used > room && rows.length > 0) {
      next = line
      break
    }
    rows.push(...(last > 0 && first > last + 1 ? ["--"] : []), ...fresh)
    last = line + after.length
  }
  const gap = droppedBytes > 0 ? ` (the log has dropped ${droppedBytes} bytes of its middle)` : ""
  if (rows.length === 0) return `${search === undefined ? "There are no such lines" : "No line matches"}${gap}.`
  const rest = next <= toLine && next < Infinity ? ` (for more, give fromLine: ${next})` : ""
  return [`${search === undefined ? "Lines" : "Matching lines"}${rest}${gap}:`, ...rows].join("\n")
})
