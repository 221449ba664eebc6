// Plays frames into a terminal emulator.
import { Effect } from "effect"
import { inOneSlice } from "../model/steps.ts"
import * as Is from "../model/validate.ts"
import type { InvalidOptions } from "../model/errors.ts"
import { type Emulator, makeEmulator, scrolledAwayUntil } from "../output/screen/emulator.ts"
import type { Screen } from "../model/Screen.ts"
import type { Recording } from "../model/Capture.ts"
import { canReplay, tooCostly } from "./replayCost.ts"
import { stretchesOf } from "./stretches.ts"

const [LF, CR] = [0x0a, 0x0d]
/** Escapes, the shifts between character sets, and the first byte of an eight-bit escape. */
const modeChanges = [0x1b, 0x0e, 0x0f, 0xc2]
/** The start of a stretch may finish an escape of the one before. */
const keptStart = 4096

/** Leaves out plain lines that later ones push out of the scrollback, since they leave no trace. */
const withoutScrolledAway = (bytes: Buffer, rows: number): Buffer => {
  if (modeChanges.some((byte) => bytes.includes(byte))) return bytes
  const from = bytes.indexOf(LF, keptStart)
  const to = scrolledAwayUntil(bytes, rows)
  if (from < 0 || to <= from + 1) return bytes
  // What follows must begin in the same column: after a return, or after nothing but line feeds.
  const sameColumn = bytes[to - 1] === CR || bytes.subarray(from, to).equals(bytes.subarray(from + 1, to + 1))
  return sameColumn ? Buffer.concat([bytes.subarray(0, from + 1), bytes.subarray(to - 1)]) : bytes
}

/** Gives the terminal as it is after all the frames. */
export const replay = Effect.fnUntraced(function* ({ cols, rows, frames }: Recording): Effect.fn.Return<Emulator> {
  const emulator = yield* makeEmulator({ cols, rows })
  const { terminal } = emulator
  // Once a program has set margins, a line may stay on the screen however many follow it.
  let hasMargins = false
  terminal.parser.registerCsiHandler({ final: "r" }, (margins) => {
    hasMargins ||= margins.some((margin) => margin !== 0)
    return false
  })
  const stretches = stretchesOf(frames)
  const playNext = inOneSlice(() => {
    const { value: stretch } = stretches.next()
    if (Buffer.isBuffer(stretch)) emulator.add(hasMargins ? stretch : withoutScrolledAway(stretch, terminal.rows))
    else if (stretch !== undefined) terminal.resize(stretch.cols, stretch.rows)
    return stretch !== undefined
  })
  while (yield* playNext) yield* emulator.flush
  return emulator
})

export const finalScreen = (recording: Recording): Effect.Effect<Screen> =>
  Effect.flatMap(replay(recording), ({ readScreen }) => readScreen)

const validTime = Is.validator(
  "at",
  Is.expecting("a number of milliseconds, zero or more", (input) => typeof input === "number" && input >= 0),
)

/** The recording up to and including this time, unless that is too costly to replay. */
export const upTo = Effect.fnUntraced(function* (
  whole: Recording,
  at: number,
): Effect.fn.Return<Recording, InvalidOptions> {
  yield* validTime(at)
  const part = at === Infinity ? whole : { ...whole, frames: whole.frames.filter((frame) => frame.at <= at) }
  return (yield* canReplay(part)) ? part : yield* Is.invalid("capture", tooCostly)
})
