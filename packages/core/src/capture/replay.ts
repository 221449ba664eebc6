// Plays frames into a terminal emulator.
import { Effect } from "effect"
import * as Is from "../model/validate.ts"
import type { InvalidOptions } from "../model/errors.ts"
import { type Emulator, makeEmulator } from "../output/screen/emulator.ts"
import type { Screen } from "../model/Screen.ts"
import { bytesOf, type Recording } from "../model/Capture.ts"

/** Each write waits for a timer, and the emulator refuses very large ones. */
const batchBytes = 1024 * 1024

/** Gives `look` the terminal as it is after all the frames. */
export const replay = Effect.fnUntraced(function* <A>(
  { cols, rows, frames }: Recording,
  look: (emulator: Emulator) => A,
): Effect.fn.Return<A> {
  const emulator = yield* makeEmulator({ cols, rows })
  const batch: Array<Buffer> = []
  const flush = Effect.gen(function* () {
    const bytes = Buffer.concat(batch.splice(0))
    for (let at = 0; at < bytes.length; at += batchBytes) yield* emulator.write(bytes.subarray(at, at + batchBytes))
  })
  for (const frame of frames) {
    if (frame.type === "output") batch.push(bytesOf(frame))
    if (frame.type === "resize") {
      yield* flush
      emulator.terminal.resize(frame.cols, frame.rows)
    }
  }
  yield* flush
  return look(emulator)
})

export const finalScreen = (recording: Recording): Effect.Effect<Screen> => replay(recording, ({ screen }) => screen())

const validTime = Is.validator(
  "at",
  Is.expecting("a number of milliseconds, zero or more", (input) => typeof input === "number" && input >= 0),
)

/** The recording up to and including this time. */
export const upTo = (recording: Recording, at: number): Effect.Effect<Recording, InvalidOptions> =>
  Effect.map(validTime(at), () => ({ ...recording, frames: recording.frames.filter((frame) => frame.at <= at) }))
