// What a call tells the model, as text and as data.
import { Predicate, Record, type Schema } from "../effect.ts"
import type { Ending, JobInfo } from "../model/Result.ts"
import { firstCharacter, wholeCharacters } from "../output/text/boundaries.ts"

type Facts = Readonly<Record<string, Schema.Json | undefined>>

export interface Reply {
  /** Our own sentences, which come before the output. */
  readonly heading?: string | undefined
  /** What a job has written or shown. */
  readonly output?: string | undefined
  /** A paragraph that follows the output. */
  readonly footer?: string | undefined
  /** Sentences that follow all of that. A host shows them as separate parts if it can. */
  readonly notes?: ReadonlyArray<string>
  /** What the sentences say, for a program to read. */
  readonly facts?: Facts
  /** The job that the reply is about. It is never a `Result`, whose `stdout` and `stderr` are not masked. */
  readonly job?: JobInfo
  /** Whether output was left out. A tool that does not bound its own output omits this, and the `Agent` then cuts it. */
  readonly truncated?: boolean | undefined
}

const joined = (parts: ReadonlyArray<string | undefined>, between: string = "\n"): string =>
  parts.filter(Boolean).join(between)

/** The text without the notes. */
export const textOf = ({ heading, output, footer }: Reply): string =>
  joined([joined([heading, output]), footer], "\n\n")

export const wholeTextOf = (reply: Reply): string => joined([textOf(reply), ...(reply.notes ?? [])])

export const endingFacts = ({ status, exitCode, signal, stopReason }: Ending): Facts => ({
  status,
  exitCode,
  signal,
  stopReason,
})

export const withoutUndefined = (facts: Facts): Schema.JsonObject => Record.filter(facts, Predicate.isNotUndefined)

/** Some clients show a model this in place of the text, so it holds all that the text does. */
export const dataOf = ({ heading, output = "", footer, notes = [], facts, truncated }: Reply): Schema.JsonObject =>
  withoutUndefined({
    ...facts,
    truncated: truncated === true || undefined,
    message: joined([heading, footer, ...notes]) || undefined,
    output,
  })

/** The bytes that a reply may have beyond `outputBytes`, for the headings within its output. */
const slack = 1024

/** Cuts a reply that has no bound of its own to its head and its tail. */
export const fit = (reply: Reply, outputBytes: number): Reply => {
  const { output = "", truncated } = reply
  if (truncated !== undefined || Buffer.byteLength(output) <= outputBytes + slack) return reply
  const bytes = Buffer.from(output)
  const half = Math.floor((outputBytes + slack) / 2)
  const headEnd = wholeCharacters(bytes.subarray(0, half))
  const tailStart = bytes.length - half + firstCharacter(bytes.subarray(-half))
  const gap = `\n[... ${tailStart - headEnd} bytes cut; ask for less at a time ...]\n`
  return {
    ...reply,
    output: bytes.toString("utf8", 0, headEnd) + gap + bytes.toString("utf8", tailStart),
    truncated: true,
  }
}

/** How many of the first messages fit. The first is always given, however long it is. */
export const howManyFit = (messages: ReadonlyArray<string>, outputBytes: number): number => {
  let used = 0
  const over = messages.findIndex((text) => (used += Buffer.byteLength(text)) > outputBytes)
  return over < 0 ? messages.length : Math.max(1, over)
}
