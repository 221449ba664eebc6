// The bytes for keys, a click or a turn of the wheel, in the modes that the program has asked for.
import { Effect } from "../../effect.ts"
import { type InvalidOptions, Refused } from "../../model/errors.ts"
import { encodeKey } from "../../model/keys.ts"
import { type Click, encodeMouse, lastPlainPlace, mouseButtons, type Scroll } from "../../model/mouse.ts"
import { invalid } from "../../model/validate.ts"
import type { Emulator } from "../../output/screen/emulator.ts"

/** Gives its bytes whole, or refuses. */
export type Gesture = (emulator: Emulator) => Effect.Effect<Buffer, InvalidOptions | Refused>

export const pressing =
  (keys: ReadonlyArray<string>): Gesture =>
  ({ inputModes: { applicationCursor, modifyOtherKeys, kittyFlags } }) => {
    const encoded = keys.map((key) => encodeKey(key, { applicationCursor, modifyOtherKeys, kittyFlags }))
    const refused = keys[encoded.indexOf(undefined)]
    if (refused === undefined) return Effect.succeed(Buffer.from(encoded.join("")))
    const message =
      `A terminal can send ${refused} only to a program that has asked for modified keys, and this one has not, ` +
      "so nothing was sent. Wait until it is ready, or use another key."
    return Effect.fail(new Refused({ reason: "KeyNotEnabled", message }))
  }

const noMouse = (why: string): Refused => new Refused({ reason: "MouseNotEnabled", message: `${why}. Use keys.` })

const checkPlace = Effect.fnUntraced(function* (
  { terminal: { cols, rows }, inputModes }: Emulator,
  { row, col }: Pick<Click, "row" | "col">,
): Effect.fn.Return<void, InvalidOptions | Refused> {
  if (row >= rows) return yield* invalid("options.row", `the screen's rows are 0 to ${rows - 1}`)
  if (col >= cols) return yield* invalid("options.col", `the screen's columns are 0 to ${cols - 1}`)
  if (inputModes.mouseTracking === "none") return yield* noMouse("The program has not asked for the mouse")
  if (inputModes.mouseEncoding === undefined && Math.max(row, col) > lastPlainPlace) {
    return yield* noMouse(`The program has asked for the mouse in a form that ends at row and column ${lastPlainPlace}`)
  }
})

export const clicking =
  ({ button = "left", ...place }: Click): Gesture =>
  (emulator) =>
    Effect.map(checkPlace(emulator, place), () => {
      const { mouseTracking, mouseEncoding } = emulator.inputModes
      const actions = mouseTracking === "x10" ? (["press"] as const) : (["press", "release"] as const)
      return Buffer.concat(actions.map((action) => encodeMouse(mouseEncoding, place, mouseButtons[button], action)))
    })

export const scrolling = ({ direction, times = 1, row, col }: Scroll): Gesture =>
  Effect.fnUntraced(function* (emulator) {
    const { terminal, inputModes } = emulator
    const middle = (length: number): number =>
      Math.min(length >> 1, inputModes.mouseEncoding === undefined ? lastPlainPlace : Infinity)
    const place = { row: row ?? middle(terminal.rows), col: col ?? middle(terminal.cols) }
    yield* checkPlace(emulator, place)
    if (inputModes.mouseTracking === "x10") return yield* noMouse("The program has asked for clicks, but not the wheel")
    const notch = encodeMouse(inputModes.mouseEncoding, place, mouseButtons[direction], "press")
    return Buffer.alloc(notch.length * times, notch)
  })
