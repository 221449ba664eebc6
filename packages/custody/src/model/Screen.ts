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

/** The first sixteen of a terminal's colours, under the names that Node's `styleText` has for them. */
export const colorNames = [
  "black",
  "red",
  "green",
  "yellow",
  "blue",
  "magenta",
  "cyan",
  "white",
  "gray",
  "redBright",
  "greenBright",
  "yellowBright",
  "blueBright",
  "magentaBright",
  "cyanBright",
  "whiteBright",
] as const

/** A name, the number of one of the other 240 colours, or `#rrggbb`. */
const Color = Schema.Union([
  Schema.Literals(["default", ...colorNames]),
  Schema.Int,
  Schema.TemplateLiteral(["#", Schema.String]),
])

export const StyledText = Schema.Struct({
  text: Schema.String,
  /** Where it begins, counted from zero. */
  row: Schema.Int,
  col: Schema.Int,
  /** These two are as the program has set them, also with `inverse`. */
  color: Color,
  background: Color,
  bold: Schema.Boolean,
  dim: Schema.Boolean,
  italic: Schema.Boolean,
  underline: Schema.Boolean,
  inverse: Schema.Boolean,
  strikethrough: Schema.Boolean,
})

/** A stretch of one row of a screen that has one style. */
export type StyledText = typeof StyledText.Type
