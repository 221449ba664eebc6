// `Scenario` and `Capture` as the package exports them. Each is a type, and a set of functions of the same name.
import { Effect, Schema } from "../effect.ts"
import * as Is from "../model/validate.ts"
import { InvalidOptions } from "../model/errors.ts"
import type { Screen } from "../model/Screen.ts"
import { formatCast, parseCast } from "./formats/asciicast.ts"
import { compare, type Comparison } from "./compare.ts"
import { CaptureFileError, malformed, readText, tooLarge, writeAtomically } from "./formats/files.ts"
import { formatJson, parseJson } from "./formats/json.ts"
import { type Capture as CaptureShape, ceilings, type Recording } from "../model/Capture.ts"
import { finalScreen, isTooSlowToReplay, replay, tooSlowToReplay } from "./replay.ts"
import { invalidAt, readScenario, type Scenario as ScenarioShape } from "../model/Scenario.ts"
import { svgOf } from "./formats/svg.ts"
import { describePosition, parseJsonc } from "./formats/jsonc.ts"

export { CaptureFileError } from "./formats/files.ts"
export type { Frame } from "../model/Capture.ts"

/** Reads a scenario from text, and adds the line and column to what is wrong with it. */
const parseScenario = Effect.fnUntraced(function* (given: string): Effect.fn.Return<Scenario, InvalidOptions> {
  if (given.length > ceilings.scenarioFileBytes) {
    return yield* invalidAt([], `it is over the ceiling of ${ceilings.scenarioFileBytes / 2 ** 20} MiB`)
  }
  const text = given.replace(/^\uFEFF/, "")
  const complain = (offset: number, path: Is.Path, problem: string): InvalidOptions => {
    const { field } = invalidAt(path, problem)
    return new InvalidOptions({ field, message: `Invalid ${field} (${describePosition(text, offset)}): ${problem}.` })
  }
  const { value, offsetOf } = yield* Effect.mapError(parseJsonc(text), ({ offset, path, message }) =>
    complain(offset, path, message),
  )
  return yield* readScenario(value, (path, problem) => complain(offsetOf([...path]), path, problem))
})

/** A program, and what to do to it. */
export type Scenario = ScenarioShape

/** Reads scenarios. Field names may be in any case. An error says where it is and how to fix it, but never repeats a value. */
export const Scenario = {
  /** Checks a value from outside, and gives it with every name in its usual spelling. */
  decode: (input: unknown): Effect.Effect<Scenario, InvalidOptions> => readScenario(input),
  /** Reads JSON, which may have comments and trailing commas. */
  parse: parseScenario,
  /** Reads a file of such JSON. */
  load: (path: string): Effect.Effect<Scenario, InvalidOptions | CaptureFileError> =>
    Effect.flatMap(readText(path, ceilings.scenarioFileBytes), (text) =>
      Effect.mapError(
        parseScenario(text),
        ({ field, message }) => new InvalidOptions({ field, message: `${path}: ${message}` }),
      ),
    ),
}

/** A recording of a program on a terminal, and how the program ended. It is plain JSON, and holds no secret. */
export type Capture = CaptureShape

export const Format = Schema.Literals(["json", "asciicast-v2", "asciicast-v3"])
export type Format = typeof Format.Type
const validFormat = Is.validator("format", Format)

const join = (lines: Iterable<string>): string | undefined => {
  let text = ""
  let bytes = 0
  for (const line of lines) {
    if ((bytes += Buffer.byteLength(line)) > ceilings.recordingFileBytes) return undefined
    text += line
  }
  return text
}

const format = Effect.fnUntraced(function* (
  capture: Capture,
  as: Format = "json",
): Effect.fn.Return<string, InvalidOptions | CaptureFileError> {
  yield* validFormat(as)
  const refuse = (): CaptureFileError => tooLarge("The recording", ceilings.recordingFileBytes)
  const text = yield* Effect.try({
    try: () => join(as === "json" ? formatJson(capture) : formatCast(capture, as === "asciicast-v2" ? 2 : 3)),
    catch: (error) => (error instanceof RangeError ? refuse() : malformed("capture", String(error))),
  })
  return text ?? (yield* refuse())
})

const parse = Effect.fnUntraced(function* (given: string): Effect.fn.Return<Capture, CaptureFileError> {
  const text = given.replace(/^\uFEFF/, "")
  if (text.trim() === "") return yield* malformed("line 1", "it is empty")
  return (yield* parseCast(text)) ?? (yield* parseJson(text))
})

const validTime = Is.validator(
  "at",
  Is.expecting("a number of milliseconds, zero or more", (input) => typeof input === "number" && input >= 0),
)

/** The recording up to and including this time, unless that is too slow to replay. */
const upTo = Effect.fnUntraced(function* (whole: Recording, at: number): Effect.fn.Return<Recording, InvalidOptions> {
  yield* validTime(at)
  const part = { ...whole, frames: whole.frames.filter((frame) => frame.at <= at) }
  return isTooSlowToReplay(part) ? yield* Is.invalid("capture", tooSlowToReplay) : part
})

/** Stores, replays and compares captures. Times are milliseconds from the start. */
export const Capture = {
  /** The text of its file: our own JSON by default. */
  format: (capture: Capture, as?: Format): Effect.Effect<string, InvalidOptions | CaptureFileError> =>
    format(capture, as),
  /** Reads our own JSON, or an asciicast v1, v2 or v3. One that is cut off opens as `truncated`, with a warning. */
  parse: (text: string): Effect.Effect<Capture, CaptureFileError> => parse(text),
  /** Writes a file atomically. By default a name that ends in `.cast` gets asciicast v2, and any other our JSON. */
  save: (capture: Capture, path: string, as?: Format): Effect.Effect<void, InvalidOptions | CaptureFileError> =>
    Effect.flatMap(format(capture, as ?? (/\.cast$/i.test(path) ? "asciicast-v2" : "json")), (text) =>
      writeAtomically(path, text),
    ),
  /** Reads a file in any of those formats, whatever its name. */
  load: (path: string): Effect.Effect<Capture, CaptureFileError> =>
    Effect.flatMap(readText(path, ceilings.recordingFileBytes), (text) =>
      Effect.mapError(
        parse(text),
        ({ reason, message }) => new CaptureFileError({ reason, message: `${path}: ${message}` }),
      ),
    ),
  /** The screen at a time, by default the end. */
  screenAt: (capture: Capture, at: number = Infinity): Effect.Effect<Screen, InvalidOptions> =>
    Effect.flatMap(upTo(capture, at), finalScreen),
  /** The same as a picture in colour. */
  svg: (capture: Capture, at: number = Infinity): Effect.Effect<string, InvalidOptions> =>
    Effect.flatMap(upTo(capture, at), (recording) => Effect.map(replay(recording), ({ terminal }) => svgOf(terminal))),
  /** Compares two captures, whatever their timing and chunking. A truncated one equals no other, nor itself. */
  compare: (a: Capture, b: Capture): Effect.Effect<Comparison> => compare(a, b),
}
