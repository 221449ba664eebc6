// Looks for a caller's pattern in text, within the host's budget.
import { Effect } from "effect"
import type { InvalidOptions } from "../../model/errors.ts"
import { invalid } from "../../model/validate.ts"
import { isQuick } from "./backtracking.ts"
import { type Hit, matchOnThread } from "./matchThread.ts"
import { inOneSlice } from "../../model/steps.ts"

/** A match that begins with `.*` begins at the start of a line, and saying so spares a try from every other place. */
const prepared = ({ source, flags }: RegExp): RegExp =>
  new RegExp(source.replace(/^\.[*+]/, "(?<!.)$&"), flags.replace(/[gy]/g, ""))

const hitsAtOnce = (pattern: string | RegExp, texts: ReadonlyArray<string>): ReadonlyArray<Hit> => {
  const hits: Array<Hit> = []
  for (const [index, text] of texts.entries()) {
    const match = typeof pattern === "string" ? { 0: pattern, index: text.indexOf(pattern) } : pattern.exec(text)
    if (match !== null && match.index >= 0) hits.push([index, match.index, match.index + match[0].length])
  }
  return hits
}

/** The first match in each text that has one. `field` names the pattern in the error for one that takes too long. */
export const matchEach = Effect.fnUntraced(function* (
  job: object,
  field: string,
  given: string | RegExp,
  texts: ReadonlyArray<string>,
): Effect.fn.Return<ReadonlyArray<Hit>, InvalidOptions> {
  if (typeof given === "string") return yield* inOneSlice(() => hitsAtOnce(given, texts), job)
  const pattern = prepared(given)
  const hits = yield* inOneSlice(() => (isQuick(pattern, texts) ? hitsAtOnce(pattern, texts) : undefined), job)
  const advice = "Use a string, or a RegExp without repeats that can match the same text"
  return (
    hits ??
    (yield* Effect.mapError(matchOnThread(pattern, texts), (why) =>
      invalid(field, `the RegExp ${why} on this output. ${advice}`),
    ))
  )
})

/** The first match in the first text that has one. */
export const firstMatch = (
  job: object,
  field: string,
  pattern: string | RegExp,
  texts: ReadonlyArray<string>,
): Effect.Effect<{ readonly text: string; readonly end: number } | undefined, InvalidOptions> =>
  Effect.map(
    matchEach(job, field, pattern, texts),
    ([hit]) => hit && { text: (texts[hit[0]] ?? "").slice(hit[1], hit[2]).toWellFormed(), end: hit[2] },
  )
