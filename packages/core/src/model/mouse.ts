// What the mouse operations of a terminal take. Rows and columns count from zero, as a screen's cursor does.
import { Schema } from "effect"
import * as Is from "./validate.ts"

const Place = Is.wholeNumber(0, 999)

export const Click = Schema.Struct({
  row: Place,
  col: Place,
  /** The left one by default. */
  button: Schema.optional(Schema.Literals(["left", "middle", "right"])),
})

/** Where `Job.click` presses and releases a button. */
export type Click = typeof Click.Type

export const Scroll = Schema.Struct({
  direction: Schema.Literals(["up", "down"]),
  /** Notches of the wheel: 1 by default. */
  times: Schema.optional(Is.wholeNumber(1, 1000)),
  /** Where the pointer is: by default in the middle of the screen. */
  row: Schema.optional(Place),
  col: Schema.optional(Place),
})

/** How `Job.scroll` turns the wheel. */
export type Scroll = typeof Scroll.Type
