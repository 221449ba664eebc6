// The public face of scenarios and captures: each is a type, and a set of functions of the same name.
import { Effect, Schema } from "effect"
import { inSlices } from "../model/steps.ts"
import * as Is from "../model/validate.ts"
import { InvalidOptions } from "../model/errors.ts"
import type { Screen } from "../model/Screen.ts"
import { formatCast, parseCast } from "./formats/asciicast.ts"
import { compare, type Comparison } from "./compare.ts"
import { CaptureFileError, malformed, readText, tooLarge, writeAtomically } from "./formats/files.ts"
import { formatJson, parseJson } from "./formats/json.ts"
import { gathered, type Pieces, piecesOf, trimmedEnd } from "./formats/pieces.ts"
import { type Capture as CaptureShape, ceilings } from "../model/Capture.ts"
import { finalScreen, replay, upTo } from "./replay.ts"
import { readScenario, type Scenario as ScenarioShape } from "../model/Scenario.ts"
import { parseScenario } from "./formats/scenarioText.ts"
import { svgOf } from "./formats/svg.ts"

export { CaptureFileError } from "./formats/files.ts"
export type { Frame } from "../model/Capture.ts"

/** A program, and what to do to it. */
export type Scenario = ScenarioShape

/** Reads scenarios. Field names may be in any case. An error names the place and the cure, and never a value. */
export const Scenario = {
  /** Checks a value from outside, and gives it with every name in its usual spelling. */
  decode: (input: unknown): Effect.Effect<Scenario, InvalidOptions> => readScenario(input),
  /** Reads JSON, which may have comments and trailing commas. */
  parse: parseScenario,
  /** Reads a file of such JSON. */
  load: (path: string): Effect.Effect<Scenario, InvalidOptions | CaptureFileError> =>
    Effect.flatMap(readText(path, ceilings.scenarioFileBytes), (text) =>
      Effect.mapError(
        parseScenario(text.join("")),
        ({ field, message }) => new InvalidOptions({ field, message: `${path}: ${message}` }),
      ),
    ),
}

/** A recording of a program on a terminal, and how the program ended. It is plain JSON, and holds no secret. */
export type Capture = CaptureShape

const Format = Schema.Literals(["json", "asciicast-v2", "asciicast-v3"])
type Format = typeof Format.Type
const validFormat = Is.validator("format", Format)

const format = Effect.fnUntraced(function* (
  capture: Capture,
  as: Format = "json",
): Effect.fn.Return<Pieces, InvalidOptions | CaptureFileError> {
  yield* validFormat(as)
  const refuse = (): CaptureFileError => tooLarge("The recording", ceilings.recordingFileBytes)
  const lines = (): Iterable<string> =>
    as === "json" ? formatJson(capture) : formatCast(capture, as === "asciicast-v2" ? 2 : 3)
  const text = yield* Effect.catchDefect(
    inSlices(() => gathered(lines(), ceilings.recordingFileBytes)),
    (error) => Effect.fail(error instanceof RangeError ? refuse() : malformed("capture", String(error))),
  )
  return text ?? (yield* refuse())
})

const parse = Effect.fnUntraced(function* (given: Pieces): Effect.fn.Return<Capture, CaptureFileError> {
  const text = given.map((piece, index) => (index === 0 ? piece.replace(/^\uFEFF/, "") : piece))
  const [, end] = yield* inSlices(() => trimmedEnd(text))
  if (end === "") return yield* malformed("line 1", "it is empty")
  return (yield* parseCast(text)) ?? (yield* parseJson(text))
})

/** Stores, replays and compares captures. Times are milliseconds from the start. */
export const Capture = {
  /** The text of its file: our own JSON by default. */
  format: (capture: Capture, as?: Format): Effect.Effect<string, InvalidOptions | CaptureFileError> =>
    // Unlike `join`, adding strings copies nothing until the text is used.
    Effect.map(format(capture, as), (text) => text.reduce((whole, piece) => whole + piece, "")),
  /** Reads our own JSON, or an asciicast v1, v2 or v3. One that is cut off opens as `truncated`, with a warning. */
  parse: (text: string): Effect.Effect<Capture, CaptureFileError> => Effect.suspend(() => parse(piecesOf(text))),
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
    Effect.flatMap(upTo(capture, at), (recording) =>
      Effect.flatMap(replay(recording), ({ terminal }) => inSlices(() => svgOf(terminal))),
    ),
  /** Compares two captures, whatever their timing and chunking. A truncated one equals no other, nor itself. */
  compare: (a: Capture, b: Capture): Effect.Effect<Comparison> => compare(a, b),
}
