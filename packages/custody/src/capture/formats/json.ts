// Our own format: a capture as JSON, with the frames last and one to a line, so that a file that is cut off still opens.
import { Effect, Predicate } from "../../effect.ts"
import { readCastV1 } from "./asciicastV1.ts"
import { markCutOff, decoder, screenAfter, tooManyFrames, tryParseJson } from "./decoding.ts"
import { type CaptureFileError, malformed } from "./files.ts"
import { describePosition, parseJsonc } from "./jsonc.ts"
import { Capture, ceilings } from "../../model/Capture.ts"

export function* formatJson({ frames, ...rest }: Capture): Generator<string> {
  yield "{\n"
  for (const [name, value] of Object.entries(rest)) {
    if (value !== undefined) yield `  ${JSON.stringify(name)}: ${JSON.stringify(value)},\n`
  }
  yield '  "frames": ['
  for (const [index, frame] of frames.entries()) yield `${index > 0 ? "," : ""}\n    ${JSON.stringify(frame)}`
  yield "\n  ]}\n"
}

const decodeCapture = decoder(Capture)

/** Parses a file that is cut off in its list of frames, by closing that list after the last whole frame. */
const parseCutOff = (text: string): unknown => {
  const closed = (start: string): unknown => tryParseJson(`${start.trimEnd().replace(/,$/, "")}]}`)
  return closed(text) ?? closed(text.slice(0, text.trimEnd().lastIndexOf("\n")))
}

const neither = "it is neither a capture nor an asciicast"

/** jsonc-parser is slow, so it only gets small files that `JSON.parse` refuses. It also tells where an error is. */
const parseValue = Effect.fnUntraced(function* (
  text: string,
): Effect.fn.Return<{ readonly value: unknown; readonly isCut: boolean }, CaptureFileError> {
  const strict = tryParseJson(text)
  if (strict !== undefined) return { value: strict, isCut: false }
  const lenient = text.length > ceilings.scenarioFileBytes ? undefined : yield* Effect.result(parseJsonc(text))
  if (lenient?._tag === "Success") return { value: lenient.success.value, isCut: false }
  const value = parseCutOff(text)
  if (value !== undefined) return { value, isCut: true }
  if (lenient === undefined) return yield* malformed("line 1", `${neither}, or it is damaged`)
  const { offset, message } = lenient.failure
  return yield* malformed(describePosition(text, offset), offset === 0 ? neither : message)
})

export const parseJson = Effect.fnUntraced(function* (text: string): Effect.fn.Return<Capture, CaptureFileError> {
  const { value, isCut } = yield* parseValue(text)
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
  if (Array.isArray(value.frames) && value.frames.length > ceilings.frames) return yield* tooManyFrames()
  const capture = yield* decodeCapture(value)
  if (!isCut) return capture
  return { ...markCutOff(capture, capture.frames.length), screen: yield* screenAfter(capture) }
})
