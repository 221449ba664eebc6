// What a capture holds. It is plain JSON, and is stored as it is, so a change here is a change of the file format.
import { isUtf8 } from "node:buffer"
import { Schema } from "../effect.ts"
import { Ending } from "./Result.ts"
import { Dimension, Screen } from "./Screen.ts"

/** What no scenario or recording may exceed. */
export const ceilings = {
  events: 100_000,
  durationMs: 24 * 60 * 60 * 1000,
  frames: 1_000_000,
  bytes: 128 * 1024 * 1024,
  scenarioFileBytes: 8 * 1024 * 1024,
  /** A whole file must fit in one string, and V8 allows 512 MiB. Release 0.1.0 wrote files up to this size. */
  recordingFileBytes: 500 * 1024 * 1024,
} as const

const optional = Schema.optionalKey
const Millis = Schema.Finite.check(Schema.isGreaterThanOrEqualTo(0))
const Lines = Schema.Array(Schema.String)

export const Size = Schema.Struct({ cols: Dimension, rows: Dimension })

export const Frame = Schema.Union([
  Schema.Struct({
    at: Millis,
    type: Schema.Literals(["output", "input"]),
    data: Schema.String,
    /** The exact bytes, where they are not valid UTF-8 and `data` therefore has U+FFFD. */
    base64: optional(Schema.String),
  }),
  Schema.Struct({ at: Millis, type: Schema.Literal("resize"), ...Size.fields }),
  Schema.Struct({ at: Millis, type: Schema.Literal("signal"), signal: Schema.String }),
  Schema.Struct({ at: Millis, type: Schema.Literal("marker"), label: Schema.String }),
])

/** One thing that happened on the terminal, `at` milliseconds after the start. */
export type Frame = typeof Frame.Type

export type DataFrame = Extract<Frame, { readonly data: string }>

/** What ran and how it went: all of a capture that an asciicast has no place for. */
export const Outcome = Schema.Struct({
  executable: Schema.String,
  args: Lines,
  /** Milliseconds since the epoch. */
  startedAt: Schema.Finite,
  durationMs: Millis,
  ...Ending.fields,
  /** The bound that ended the recording. */
  limit: optional(Schema.Literals(["duration", "idle", "frames", "bytes"])),
  /** Whether the frames are only a part: by a limit, a failed event, a stop from outside or a file that is cut off. */
  truncated: Schema.Boolean,
  /** The indexes of the scenario's events that did not happen. */
  unreached: Schema.Array(Schema.Int),
  warnings: Lines,
})

export type Outcome = typeof Outcome.Type

export const Capture = Schema.Struct({
  version: Schema.Literal(1),
  ...Size.fields,
  ...Outcome.fields,
  screen: Screen,
  frames: Schema.Array(Frame),
})

export type Capture = typeof Capture.Type

/** All that a replay needs. */
export type Recording = Pick<Capture, "cols" | "rows" | "frames">

export type Limit = NonNullable<Capture["limit"]>

export const dataFrame = (at: number, type: DataFrame["type"], bytes: Buffer): DataFrame => ({
  at,
  type,
  data: bytes.toString(),
  ...(!isUtf8(bytes) && { base64: bytes.toString("base64") }),
})

export const bytesOf = ({ data, base64 }: DataFrame): Buffer =>
  base64 === undefined ? Buffer.from(data) : Buffer.from(base64, "base64")

/** Times are kept to the microsecond, as in an asciicast. */
export const rounded = (millis: number): number => Math.round(millis * 1000) / 1000
