// asciinema's first format: one object, whose `stdout` lists the seconds since the last output, and the output.
import { Effect, Schema } from "../../effect.ts"
import { type Capture, ceilings, type Frame, rounded, Size } from "../../model/Capture.ts"
import { markCutOff, decoder, defaultOutcome, isSeconds, screenAfter, tooManyFrames } from "./decoding.ts"
import { type CaptureFileError, malformed } from "./files.ts"

const decodeHeader = decoder(
  Schema.Struct({
    width: Size.fields.cols,
    height: Size.fields.rows,
    duration: Schema.optionalKey(Schema.NullOr(Schema.Finite)),
    command: Schema.optionalKey(Schema.NullOr(Schema.String)),
  }),
)

export const readCastV1 = Effect.fnUntraced(function* (
  value: Readonly<Record<string, unknown>>,
  isCut: boolean,
): Effect.fn.Return<Capture, CaptureFileError> {
  if (value.version !== 1) return yield* malformed("version", "expected the number 1, without quotes")
  const { width: cols, height: rows, duration, command } = yield* decodeHeader(value)
  const { stdout } = value
  if (!Array.isArray(stdout)) return yield* malformed("stdout", "expected a list of frames")
  if (stdout.length > ceilings.frames) return yield* tooManyFrames()
  const frames: Array<Frame> = []
  let at = 0
  for (const [index, frame] of stdout.entries()) {
    const [delay, data]: ReadonlyArray<unknown> = Array.isArray(frame) ? frame : []
    if (!isSeconds(delay) || typeof data !== "string") {
      return yield* malformed(`stdout.${index}`, 'expected a frame such as [1.5, "text"]')
    }
    at += delay * 1000
    frames.push({ at: rounded(at), type: "output", data })
  }
  const outcome = defaultOutcome(command, rounded(Math.max(at, isSeconds(duration) && !isCut ? duration * 1000 : 0)))
  return {
    version: 1,
    cols,
    rows,
    ...(isCut ? markCutOff(outcome, frames.length) : outcome),
    screen: yield* screenAfter({ cols, rows, frames }),
    frames,
  }
})
