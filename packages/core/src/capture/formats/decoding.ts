// What the readers of both recording formats share.
import { Effect, Result, Schema, SchemaIssue } from "effect"
import { attempt } from "../../common/attempt.ts"
import { type CaptureFileError, malformed } from "./files.ts"
import { ceilings, type Outcome } from "../../model/Capture.ts"

/** Gives `undefined` for what is not JSON. */
export const jsonIn = (text: string): unknown => attempt((): unknown => JSON.parse(text))

const issuesOf = SchemaIssue.makeFormatterStandardSchemaV1()

/** Makes a function that decodes one part of a recording. Fields that it does not know are dropped. */
export const decoder = <A>(
  schema: Schema.Decoder<A>,
): ((input: unknown, place: string) => Effect.Effect<A, CaptureFileError>) => {
  const decode = Schema.decodeUnknownResult(schema)
  return (input, place) => {
    const result = decode(input)
    if (Result.isSuccess(result)) return Effect.succeed(result.success)
    const [issue] = issuesOf(result.failure.issue).issues
    const problem = issue?.message.replace(/^./, (first) => first.toLowerCase()).slice(0, 200) ?? "it is not valid"
    return Effect.fail(malformed([place, issue?.path?.map(String).join(".")].filter(Boolean).join(", "), problem))
  }
}

export const tooManyFrames = (): CaptureFileError => malformed("frames", `there are more than ${ceilings.frames}`)

/** The outcome of a recording whose file has lost its end. */
export const cutOff = <A extends Outcome>(outcome: A, frames: number): A => ({
  ...outcome,
  truncated: true,
  warnings: [
    ...outcome.warnings,
    `The file is cut off. Its first ${frames} frames were read, and the rest is missing.`,
  ],
})
