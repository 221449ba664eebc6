// Searches and ranges of a terminal's log, with numbered lines.
import { Effect } from "../../effect.ts"
import type { InvalidOptions, OutputLost } from "../../model/errors.ts"
import type { Job } from "../../Job.ts"
import { attempt } from "../../model/attempt.ts"
import { matchEach } from "../../output/text/matching.ts"
import { ToolError, type ToolFailure } from "../host.ts"
import type { Excerpt } from "./report.ts"

export interface LineRange {
  readonly fromLine?: number
  readonly toLine?: number
}

/** The most bytes that a search gives. In a failed build the first matches matter, and the model can ask for more. */
const searchLength = 6000
const longestLine = 2000

const tooSlow = "No line holds that literal text, and as a regex it takes too long. Give a simpler one."

const signOfRegExp = /\||\.[*+]|\\[dswb.[(]|^\^|.\$$|^\(\?i\)|\[\w-\w/

/** Gives the pattern that the text seems to be, in the manner of grep too. One that matches any line is not meant. */
export const asRegExp = (text: string): RegExp | undefined => {
  if (!signOfRegExp.test(text)) return undefined
  const source = text.replace(/^\(\?i\)/, "").replaceAll("\\|", "|")
  const pattern = attempt(() => new RegExp(source, text.startsWith("(?i)") ? "i" : ""))
  return pattern?.test("") === false ? pattern : undefined
}

/** A text is taken for a pattern only if no line holds it as it is. The whole log decides that, so that all pages agree. */
const patternFor = Effect.fnUntraced(function* (
  job: Job,
  text: string,
): Effect.fn.Return<string | RegExp, InvalidOptions | OutputLost> {
  const pattern = asRegExp(text)
  return pattern === undefined || (yield* job.search(text, { limit: 1 })).matches.length > 0 ? text : pattern
})

/** A search cuts a long line around its match. A range gives the line whole. */
const clip = (line: string, sought: string | RegExp | undefined): Effect.Effect<string, InvalidOptions> =>
  sought === undefined || line.length <= longestLine
    ? Effect.succeed(line)
    : Effect.map(matchEach("search", sought, [line]), ([hit]) => {
        const start = Math.max(0, (hit?.[1] ?? 0) - longestLine / 4)
        const before = start > 0 ? "…" : ""
        const after = start + longestLine < line.length ? "…" : ""
        return before + line.slice(start, start + longestLine).toWellFormed() + after
      })

/** Gives the matches in a range, or all of its lines, in the manner of `grep -n`, and says where to go on from. */
export const searchLog = Effect.fnUntraced(function* (
  job: Job,
  { fromLine = 1, toLine = Infinity }: LineRange,
  search: { readonly text: string; readonly context: number } | undefined,
  outputBytes: number,
): Effect.fn.Return<Excerpt, ToolFailure> {
  const sought = search && (yield* patternFor(job, search.text))
  const limit = search === undefined ? 2000 : 100
  const room = search === undefined ? outputBytes : Math.min(outputBytes, searchLength)
  const options = { fromLine, context: search?.context, limit: Math.max(1, Math.min(limit, toLine - fromLine + 1)) }
  const { matches, more, droppedBytes } = yield* Effect.catchTag(
    job.search(sought ?? /^/, options),
    "InvalidOptions",
    (error) => Effect.fail<ToolFailure>(sought instanceof RegExp ? new ToolError({ message: tooSlow }) : error),
  )
  const hits = new Set(matches.map(({ line }) => line))
  const rows: Array<string> = []
  let last = 0
  let used = 0
  let next = more ? (matches.at(-1)?.line ?? 0) + 1 : Infinity
  for (const { line, text, before = [], after = [] } of matches.filter(({ line }) => line <= toLine)) {
    const first = line - before.length
    const fresh: Array<string> = []
    for (const [index, one] of [...before, text, ...after].entries()) {
      const number = first + index
      if (number > last) fresh.push(`${number}${hits.has(number) ? ":" : "-"} ${yield* clip(one, sought)}`)
    }
    used += fresh.reduce((sum, row) => sum + Buffer.byteLength(row) + 1, 0)
    if (used > room && rows.length > 0) {
      next = line
      break
    }
    rows.push(...(last > 0 && first > last + 1 ? ["--"] : []), ...fresh)
    last = line + after.length
  }
  const gap = droppedBytes > 0 ? ` (the log has dropped ${droppedBytes} bytes of its middle)` : ""
  const what =
    sought === undefined ? "Lines" : typeof sought === "string" ? "Matching lines" : "Lines that match it as a regex"
  if (rows.length === 0 && sought === undefined) return { heading: `There are no such lines${gap}.` }
  if (rows.length === 0) {
    const how = typeof sought === "string" ? "holds that literal text" : "matches it as a text or as a regex"
    return { heading: `No line ${how}${gap}. Case matters.` }
  }
  const rest = next <= toLine && next < Infinity ? ` (for more, give fromLine: ${next})` : ""
  return {
    heading: `${what}${rest}${gap}:`,
    output: rows.join("\n"),
  }
})
