// What the mouse operations of a terminal take, and the bytes that they send.
// Rows and columns count from zero, as a screen's cursor does.
import { Schema } from "../effect.ts"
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

/** The private modes that choose how the mouse is reported: as UTF-8, as SGR does, as urxvt does, or in pixels. */
export const mouseEncodings = [1005, 1006, 1015, 1016] as const
export type MouseEncoding = (typeof mouseEncodings)[number]

/** How the program has asked for the mouse. */
export interface MouseModes {
  /** The oldest mode, `x10`, has only the presses of buttons. */
  readonly mouseTracking: "none" | "x10" | "vt200" | "drag" | "any"
  /** Without one, each number is a byte. */
  readonly mouseEncoding: MouseEncoding | undefined
}

/** The size that a cell is said to have. */
export const cellPixels = { width: 8, height: 16 } as const

/** Without an encoding, no row or column after this one can be reported. */
export const lastPlainPlace = 222

export const mouseButtons = { left: 0, middle: 1, right: 2, up: 64, down: 65 } as const

/** The report of one press or release. */
export const encodeMouse = (
  encoding: MouseEncoding | undefined,
  { row, col }: Pick<Click, "row" | "col">,
  button: number,
  action: "press" | "release",
): Buffer => {
  const { width, height } = cellPixels
  const [x, y] = encoding === 1016 ? [(col + 0.5) * width, (row + 0.5) * height] : [col + 1, row + 1]
  if (encoding === 1006 || encoding === 1016) {
    return Buffer.from(`\x1b[<${button};${x};${y}${action === "press" ? "M" : "m"}`)
  }
  // The older encodings do not say which button was released.
  const code = 32 + (action === "press" ? button : 3)
  if (encoding === 1015) return Buffer.from(`\x1b[${code};${x};${y}M`)
  return Buffer.from(`\x1b[M${String.fromCharCode(code, 32 + x, 32 + y)}`, encoding === 1005 ? "utf8" : "latin1")
}
