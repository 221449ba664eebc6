// What reading a job's output takes and gives.
import { Predicate, Schema } from "../effect.ts"
import * as Is from "./validate.ts"

/** It has no JSON form, so that a link carries it as it is and not as base64. */
export const Bytes = Schema.declare(Predicate.isUint8Array, { toCodecJson: () => undefined })

export const OutputChunk = Schema.Struct({ stream: Schema.Literals(["stdout", "stderr"]), data: Bytes })

/** Masked output. It never ends in the middle of a valid character. */
export type OutputChunk = typeof OutputChunk.Type

export type StreamName = OutputChunk["stream"]

export const Line = Schema.Struct({ stream: OutputChunk.fields.stream, text: Schema.String })

/** A line of output, without its LF or CRLF. */
export type Line = typeof Line.Type

export const Cursor = Is.wholeNumber(0)

export const Pattern = Is.expecting<string | RegExp>(
  "a non-empty string or a RegExp",
  (input) => (Predicate.isString(input) && input !== "") || input instanceof RegExp,
)

export const ReadOptions = Is.optionsOf({ cursor: Cursor, maxBytes: Is.wholeNumber(4, 256 * 1024 * 1024) })
export type ReadOptions = typeof ReadOptions.Type

export const Read = Schema.Struct({
  /** Rendered like a result's `text`, with a line that counts any gap. */
  text: Schema.String,
  /** The bytes as logged. */
  data: Bytes,
  /** Where the next read starts. */
  cursor: Schema.Int,
  /** How many bytes of this stretch the log no longer has. */
  droppedBytes: Schema.Int,
  /** Whether more can be read at once. */
  more: Schema.Boolean,
  /** Whether the job has ended and this is the last of its output. */
  ended: Schema.Boolean,
})

/** A stretch of a job's output. */
export type Read = typeof Read.Type

export const SearchOptions = Is.optionsOf({
  cursor: Cursor,
  limit: Is.wholeNumber(1),
  /** How many lines before and after each match to give with it. */
  context: Is.wholeNumber(0, 1000),
  /** Lines before the one with this number do not match. */
  fromLine: Is.wholeNumber(1),
})
export type SearchOptions = typeof SearchOptions.Type

export const Search = Schema.Struct({
  /** Each line's text, and the cursor at its start. With `context`, also the lines before and after it. */
  matches: Schema.Array(
    Schema.Struct({
      text: Schema.String,
      cursor: Schema.Int,
      /** Its number among the lines that the log has, from 1 at the cursor of the search. */
      line: Schema.Int,
      before: Schema.optionalKey(Schema.Array(Schema.String)),
      after: Schema.optionalKey(Schema.Array(Schema.String)),
    }),
  ),
  /** Where to search on from. */
  cursor: Schema.Int,
  /** Whether the limit on matches ended the search early. */
  more: Schema.Boolean,
  /** How many bytes could not be searched because the log no longer has them. */
  droppedBytes: Schema.Int,
})

/** The lines of a log that match a pattern. */
export type Search = typeof Search.Type
