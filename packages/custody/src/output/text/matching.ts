// Looks for a caller's pattern in text, without stalling the host.
import { Effect } from "../../effect.ts"
import type { InvalidOptions } from "../../model/errors.ts"
import { invalid } from "../../model/validate.ts"
import { yieldIfBusy } from "../../model/yieldIfBusy.ts"
import { type Hit, matchOnThread } from "./matchThread.ts"

/** A match that begins with `.*` begins at the start of a line. Saying so spares a try from every other place. */
const prepared = ({ source, flags }: RegExp): RegExp =>
  new RegExp(source.replace(/^\.[*+]/, "(?<!.)$&"), flags.replace(/[gy]/g, ""))

/** About ten milliseconds of matching. */
const mostSteps = 5_000_000

/**
 * Whether a match is too small to need the thread, which takes 20 ms to start. From each place in a text, a repeat or a
 * backreference multiplies the work by at most the length that it can span, and a choice by two. This counts signs
 * without parsing them, so an escaped one only makes the estimate too high.
 */
const isSmall = ({ source, flags }: RegExp, texts: ReadonlyArray<string>): boolean => {
  if (/\)[*+{]/.test(source)) return false
  const repeats = source.match(/[*+{]|\\[1-9k]/g)?.length ?? 0
  const choices = source.match(/[?|]/g)?.length ?? 0
  const spansLines = flags.includes("s") || /\[\^|\\[^dwS\W]|[\0-\x1f]/.test(source)
  const fits = (spans: ReadonlyArray<string>): boolean => {
    const steps = spans.reduce((sum, { length }) => sum + (length + 1) ** (repeats + 1), 0)
    return steps * 2 ** choices * Math.ceil(source.length / 64) <= mostSteps
  }
  return fits(texts) || (!spansLines && fits(texts.join("\n").split("\n")))
}

const matchHere = (pattern: string | RegExp, texts: ReadonlyArray<string>): ReadonlyArray<Hit> => {
  const hits: Array<Hit> = []
  for (const [index, text] of texts.entries()) {
    const match = typeof pattern === "string" ? { 0: pattern, index: text.indexOf(pattern) } : pattern.exec(text)
    if (match !== null && match.index >= 0) hits.push([index, match.index, match.index + match[0].length])
  }
  return hits
}

/** The first match in each text that has one. If the pattern takes too long, the error calls it `field`. */
export const matchEach = (
  field: string,
  given: string | RegExp,
  texts: ReadonlyArray<string>,
): Effect.Effect<ReadonlyArray<Hit>, InvalidOptions> =>
  Effect.flatMap(yieldIfBusy, () => {
    const pattern = typeof given === "string" ? given : prepared(given)
    if (typeof pattern === "string" || isSmall(pattern, texts)) return Effect.succeed(matchHere(pattern, texts))
    const advice = "Use a string, or a RegExp without repeats that can match the same text"
    return Effect.mapError(matchOnThread(pattern, texts), (why) =>
      invalid(field, `the RegExp ${why} on this output. ${advice}`),
    )
  })

/** The first match in the first text that has one. */
export const firstMatch = (
  field: string,
  pattern: string | RegExp,
  texts: ReadonlyArray<string>,
): Effect.Effect<{ readonly text: string; readonly end: number } | undefined, InvalidOptions> =>
  Effect.map(
    matchEach(field, pattern, texts),
    ([hit]) => hit && { text: (texts[hit[0]] ?? "").slice(hit[1], hit[2]).toWellFormed(), end: hit[2] },
  )
