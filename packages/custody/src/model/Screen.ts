import { Schema } from "../effect.ts"

export const Dimension = Schema.Int.check(Schema.isBetween({ minimum: 1, maximum: 1000 }))

export const Screen = Schema.Struct({
  /** The visible rows, without trailing blanks or trailing empty rows. */
  text: Schema.String,
  /** Every visible row. */
  lines: Schema.Array(Schema.String),
  /** The rows that have scrolled off the top, oldest first. */
  scrollback: Schema.Array(Schema.String),
  /** Counted from zero. */
  cursor: Schema.Struct({ row: Schema.Int, col: Schema.Int }),
  /** At least 2, the narrowest that is emulated. */
  cols: Dimension,
  rows: Dimension,
  title: Schema.String,
  /** Whether a full-screen program has switched to the alternate screen. */
  alternate: Schema.Boolean,
})

/** What a person would see on a terminal. */
export type Screen = typeof Screen.Type
