// What the readers of all recording formats share.
import { Effect, Predicate, Result, Schema } from "../../effect.ts"
import { attempt } from "../../model/attempt.ts"
import { CaptureFileError, malformed } from "./files.ts"
import { ceilings, type Outcome, type Recording } from "../../model/Capture.ts"
import type { Screen } from "../../model/Screen.ts"
import { firstProblem } from "../../model/validate.ts"
import { finalScreen, isTooSlowToReplay, tooSlowToReplay } from "../replay.ts"

/** Gives `undefined` for a text that is not JSON. */
export const tryParseJson = (text: string): unknown => attempt((): unknown => JSON.parse(text))

/** Makes a function that decodes one part of a recording. Fields that it does not know are dropped. */
export const decoder = <A>(
  schema: Schema.Decoder<A>,
): ((input: unknown, place?: () => string) => Effect.Effect<A, CaptureFileError>) => {
  const decode = Schema.decodeUnknownResult(schema)
  return (input, place) => {
    const result = decode(input)
    if (Result.isSuccess(result)) return Effect.succeed(result.success)
    const { path, problem } = firstProblem(result.failure)
    return Effect.fail(malformed([place?.(), path.join(".")].filter(Boolean).join(", "), problem.slice(0, 200)))
  }
}

export const tooManyFrames = (): CaptureFileError => malformed("frames", `there are more than ${ceilings.frames}`)

/** The last screen, for a file that does not hold it. */
export const screenAfter = (recording: Recording): Effect.Effect<Screen, CaptureFileError> =>
  isTooSlowToReplay(recording)
    ? Effect.fail(
        new CaptureFileError({ reason: "TooLarge", message: `The recording is refused: ${tooSlowToReplay}.` }),
      )
    : finalScreen(recording)

/** About thirty years, which keeps every sum of times finite. */
const maxSeconds = 1e9

export const isSeconds = (value: unknown): value is number =>
  Predicate.isNumber(value) && value >= 0 && value <= maxSeconds

/** Another tool's recording says little about what ran and how it ended, so it gets these values. */
export const defaultOutcome = (command: string | null | undefined, durationMs: number): Outcome => ({
  executable: command ?? "",
  args: [],
  startedAt: 0,
  durationMs,
  status: "running",
  truncated: false,
  unreached: [],
  warnings: [],
})

/** The outcome of a recording whose file has lost its end. */
export const markCutOff = <A extends Outcome>(outcome: A, frames: number): A => ({
  ...outcome,
  truncated: true,
  warnings: [
    ...outcome.warnings,
    `The file is cut off. Its first ${frames} frames were read, and the rest is missing.`,
  ],
})
