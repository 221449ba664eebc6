// Our own format: a capture as JSON, with the frames last and one to a line, so that a file that is cut off still opens.
import { Effect, Predicate } from "effect"
import { cutOff, decoder, jsonIn, tooManyFrames } from "./decoding.ts"
import { type CaptureFileError, malformed } from "./files.ts"
import { parseJsonc, placeIn } from "./jsonc.ts"
import { Capture, ceilings } from "../../model/Capture.ts"
import { finalScreen } from "../replay.ts"

export const formatJson = ({ frames, ...rest }: Capture): string => {
  const fields = Object.entries(rest)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => `  ${JSON.stringify(name)}: ${JSON.stringify(value)},\n`)
  return `{\n${fields.join("")}  "frames": [${frames.map((frame) => `\n    ${JSON.stringify(frame)}`).join(",")}\n  ]}\n`
}

const decodeCapture = decoder(Capture)

/** Closes the list of frames after the last line that is whole. */
const mended = (text: string): unknown => {
  const closed = (start: string): unknown => jsonIn(`${start.trimEnd().replace(/,$/, "")}]}`)
  return closed(text) ?? closed(text.slice(0, text.lastIndexOf("\n", text.trimEnd().length - 1) + 1))
}

const neither = "it is neither a capture nor an asciicast"

/** The lenient parser is slow, and so is left for small files that the strict one refuses. */
const valueIn = (
  text: string,
): Effect.Effect<{ readonly value: unknown; readonly isCut: boolean }, CaptureFileError> => {
  const strict = jsonIn(text)
  if (strict !== undefined) return Effect.succeed({ value: strict, isCut: false })
  const orMended = (place: string, problem: string): ReturnType<typeof valueIn> => {
    const value = mended(text)
    return value === undefined ? Effect.fail(malformed(place, problem)) : Effect.succeed({ value, isCut: true })
  }
  if (text.length > ceilings.scenarioFileBytes) return orMended("line 1", `${neither}, or it is damaged`)
  return Effect.matchEffect(parseJsonc(text), {
    onSuccess: ({ value }) => Effect.succeed({ value, isCut: false }),
    onFailure: ({ offset, problem }) => orMended(placeIn(text, offset), offset === 0 ? neither : problem),
  })
}

export const parseJson = Effect.fnUntraced(function* (text: string): Effect.fn.Return<Capture, CaptureFileError> {
  const { value, isCut } = yield* valueIn(text)
  if (!Predicate.isObject(value)) return yield* malformed("line 1", neither)
  if ("stdout" in value && "width" in value) {
    return yield* malformed("version", "asciicast v1 is not read, so convert it to v2 or v3 with asciinema")
  }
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
  const capture = yield* decodeCapture(value, "")
  if (!isCut) return capture
  return { ...cutOff(capture, capture.frames.length), screen: yield* finalScreen(capture) }
})
