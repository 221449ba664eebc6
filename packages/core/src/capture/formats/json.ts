// Our own format: a capture as JSON, with the frames last and one to a line, so that a file that is cut off still opens.
import { Effect, Predicate } from "effect"
import { readCastV1 } from "./asciicastV1.ts"
import { jsonIn } from "./bigJson.ts"
import { cutOff, decoder, screenAfter, tooManyFrames } from "./decoding.ts"
import { type CaptureFileError, malformed } from "./files.ts"
import { parseJsonc } from "./jsonc.ts"
import { placeIn } from "./lines.ts"
import { Capture, ceilings, Frame } from "../../model/Capture.ts"

export const formatJson = ({ frames, ...rest }: Capture): string => {
  const fields = Object.entries(rest)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => `  ${JSON.stringify(name)}: ${JSON.stringify(value)},\n`)
  return `{\n${fields.join("")}  "frames": [${frames.map((frame) => `\n    ${JSON.stringify(frame)}`).join(",")}\n  ]}\n`
}

const [decodeCapture, decodeFrame] = [decoder(Capture), decoder(Frame)]

/** Closes the list of frames after the last line that is whole. */
const mended = (text: string): Effect.Effect<unknown, CaptureFileError> => {
  const closed = (start: string): Effect.Effect<unknown, CaptureFileError> => {
    const trimmed = start.trimEnd()
    return jsonIn(`${trimmed.endsWith(",") ? trimmed.slice(0, -1) : trimmed}]}`)
  }
  return Effect.filterOrElse(closed(text), Predicate.isNotUndefined, () =>
    closed(text.slice(0, text.lastIndexOf("\n", text.trimEnd().length - 1) + 1)),
  )
}

const neither = "it is neither a capture nor an asciicast"

/** The lenient parser is slow, and so is left for small files that the strict one refuses. */
const valueIn = Effect.fnUntraced(function* (
  text: string,
): Effect.fn.Return<{ readonly value: unknown; readonly isCut: boolean }, CaptureFileError> {
  const strict = yield* jsonIn(text)
  if (strict !== undefined) return { value: strict, isCut: false }
  const lenient = text.length > ceilings.scenarioFileBytes ? undefined : yield* Effect.result(parseJsonc(text))
  if (lenient?._tag === "Success") return { value: lenient.success.value, isCut: false }
  const value = yield* mended(text)
  if (value !== undefined) return { value, isCut: true }
  if (lenient === undefined) return yield* malformed("line 1", `${neither}, or it is damaged`)
  const { offset, problem } = lenient.failure
  return yield* malformed(placeIn(text, offset), offset === 0 ? neither : problem)
})

export const parseJson = Effect.fnUntraced(function* (text: string): Effect.fn.Return<Capture, CaptureFileError> {
  const { value, isCut } = yield* valueIn(text)
  if (!Predicate.isObject(value)) return yield* malformed("line 1", neither)
  if ("stdout" in value && !("frames" in value)) return yield* readCastV1(value, isCut)
  if (!("version" in value)) {
    return yield* malformed(
      "version",
      `it is missing${"executable" in value ? ", and this looks like a scenario" : ""}`,
    )
  }
  if (Predicate.isNumber(value.version) && value.version > 1) {
    const problem = `this release reads version 1, and asciicast 2 and 3 with their header on one line`
    return yield* malformed(`version ${value.version}`, problem)
  }
  const given: ReadonlyArray<unknown> = Array.isArray(value.frames) ? value.frames : []
  if (given.length > ceilings.frames) return yield* tooManyFrames()
  const rest = yield* decodeCapture(given.length > 0 ? { ...value, frames: [] } : value, "")
  const frames = yield* Effect.forEach(given, (frame, index) => decodeFrame(frame, "", ["frames", index]))
  const capture = { ...rest, frames }
  if (!isCut) return capture
  return { ...cutOff(capture, capture.frames.length), screen: yield* screenAfter(capture) }
})
