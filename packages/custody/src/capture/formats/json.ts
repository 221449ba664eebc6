// Our own format: a capture as JSON, with the frames last and one to a line, so that a file that is cut off still opens.
import { Effect, Predicate } from "effect"
import { inOneSlice, inSlices } from "../../model/steps.ts"
import { readCastV1 } from "./asciicastV1.ts"
import { jsonIn } from "./bigJson.ts"
import { cutOff, decoder, screenAfter, tooManyFrames } from "./decoding.ts"
import { type CaptureFileError, malformed } from "./files.ts"
import { parseJsonc } from "./jsonc.ts"
import { placeIn } from "./lines.ts"
import { lengthOf, type Pieces, trimmedEnd } from "./pieces.ts"
import { Capture, ceilings, Frame } from "../../model/Capture.ts"

export function* formatJson({ frames, ...rest }: Capture): Generator<string> {
  yield "{\n"
  for (const [name, value] of Object.entries(rest)) {
    if (value !== undefined) yield `  ${JSON.stringify(name)}: ${JSON.stringify(value)},\n`
  }
  yield '  "frames": ['
  for (const [index, frame] of frames.entries()) yield `${index > 0 ? "," : ""}\n    ${JSON.stringify(frame)}`
  yield "\n  ]}\n"
}

const [decodeCapture, decodeFrame] = [decoder(Capture), decoder(Frame)]

const withoutLastLine = (text: Pieces): Pieces => {
  const last = text.findLastIndex((piece) => piece.includes("\n"))
  return text.slice(0, last + 1).map((piece, index) => (index < last ? piece : piece.slice(0, piece.lastIndexOf("\n"))))
}

/** Closes the list of frames after the last line that is whole. */
const mended: (text: Pieces, isLastTry?: boolean) => Effect.Effect<unknown, CaptureFileError> = Effect.fnUntraced(
  function* (text, isLastTry = false) {
    const [start, end] = yield* inSlices(() => trimmedEnd(text))
    const value = yield* jsonIn([...start, `${end.endsWith(",") ? end.slice(0, -1) : end}]}`])
    return value !== undefined || isLastTry ? value : yield* mended(withoutLastLine([...start, end]), true)
  },
)

const neither = "it is neither a capture nor an asciicast"

/** The lenient parser is slow, and so is left for small files that the strict one refuses. */
const valueIn = Effect.fnUntraced(function* (
  text: Pieces,
): Effect.fn.Return<{ readonly value: unknown; readonly isCut: boolean }, CaptureFileError> {
  const strict = yield* jsonIn(text)
  if (strict !== undefined) return { value: strict, isCut: false }
  const small = lengthOf(text) > ceilings.scenarioFileBytes ? undefined : text.join("")
  const lenient = small === undefined ? undefined : yield* Effect.result(parseJsonc(small))
  if (lenient?._tag === "Success") return { value: lenient.success.root.value, isCut: false }
  const value = yield* mended(text)
  if (value !== undefined) return { value, isCut: true }
  if (small === undefined || lenient === undefined) return yield* malformed("line 1", `${neither}, or it is damaged`)
  const { offset, problem } = lenient.failure
  return yield* malformed(placeIn(small, offset), offset === 0 ? neither : problem)
})

export const parseJson = Effect.fnUntraced(function* (text: Pieces): Effect.fn.Return<Capture, CaptureFileError> {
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
  const frames = yield* Effect.forEach(given, (frame, index) =>
    Effect.flatten(inOneSlice(() => decodeFrame(frame, "", ["frames", index]))),
  )
  const capture = { ...rest, frames }
  if (!isCut) return capture
  return { ...cutOff(capture, capture.frames.length), screen: yield* screenAfter(capture) }
})
