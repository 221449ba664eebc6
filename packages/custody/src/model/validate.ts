// Small schemas for what callers pass in, and their error messages. No message repeats a value, which might be a secret.
import { isAbsolute } from "node:path"
import { Duration, Effect, Option, Predicate, Record, Result, Schema, SchemaIssue } from "../effect.ts"
import { InvalidOptions } from "./errors.ts"

export const invalid = (field: string, problem: string): InvalidOptions =>
  new InvalidOptions({ field, message: `Invalid ${field}: ${problem}.` })

const formatIssues = SchemaIssue.makeFormatterStandardSchemaV1({
  leafHook: (issue) => {
    if (issue._tag === "UnexpectedKey") return "there is no such option"
    return issue._tag === "MissingKey" ? "it is missing, and must be given" : SchemaIssue.defaultLeafHook(issue)
  },
})

export type Path = ReadonlyArray<string | number>

/** Says where a value first departs from its schema, and how. */
export const firstProblem = ({ issue }: Schema.SchemaError): { readonly path: Path; readonly problem: string } => {
  const { path = [], message = "it is not valid" } = formatIssues(issue).issues[0] ?? {}
  return { path: path as Path, problem: message.replace(/^Expected/, "expected").replace(" | undefined", "") }
}

/** Makes a function that passes its argument through if it fits the schema. `name` is the argument's, for errors. */
export const validator = (
  name: string,
  schema: Schema.Decoder<unknown>,
): (<A>(input: A) => Effect.Effect<A, InvalidOptions>) => {
  const decode = Schema.decodeUnknownResult(schema, { onExcessProperty: "error" })
  return (input) => {
    const result = decode(input)
    if (Result.isSuccess(result)) return Effect.succeed(input)
    const { path, problem } = firstProblem(result.failure)
    return Effect.fail(
      invalid((name === "options" && path.length > 0 ? path : [name, ...path]).map(String).join("."), problem),
    )
  }
}

/** A schema from a description and a test. */
export const expecting = <A>(expected: string, test: (input: unknown) => boolean): Schema.Decoder<A> =>
  Schema.Unknown.pipe(Schema.refine((input): input is A => test(input), { expected }))

export type Fields = Readonly<Record<string, Schema.Decoder<unknown>>>

/** The type of an object of options. It keeps each field's comment. */
export type Options<F extends Fields> = { readonly [Name in keyof F]?: F[Name]["Type"] | undefined }

/** An object whose fields may each be missing or `undefined`. */
export const optionsOf = <F extends Fields>(fields: F): Schema.Decoder<Options<F>> =>
  Schema.Struct(Record.map(fields, Schema.optional)) as Schema.Decoder<Options<F>>

const units = new Set(["weeks", "days", "hours", "minutes", "seconds", "milliseconds", "microseconds", "nanoseconds"])

/** `Duration` reads NaN and any unknown object as zero, which as a timeout would stop the job at once. */
const isWellFormed = (input: unknown): boolean => {
  const isAmount = (value: unknown): boolean => Predicate.isNumber(value) && !Number.isNaN(value)
  if (Array.isArray(input)) return input.every(isAmount)
  if (Duration.isDuration(input) || !Predicate.isObject(input)) return !Number.isNaN(input)
  const parts = Object.entries(input)
  return parts.length > 0 && parts.every(([unit, amount]) => units.has(unit) && isAmount(amount))
}

/** Gives NaN for what is not a duration. */
const millisOf = (input: unknown): number => {
  const parsed = isWellFormed(input) ? Duration.fromInput(input as Duration.Input) : Option.none()
  return Option.match(parsed, { onNone: () => Number.NaN, onSome: Duration.toMillis })
}

const example = 'such as "30 seconds" or a number of milliseconds'

export const AnyDuration = expecting<Duration.Input>(
  `a duration of zero or more, ${example}`,
  (input) => millisOf(input) >= 0,
)

export const FiniteDuration = expecting<Duration.Input>(
  `a finite duration of zero or more, ${example}`,
  (input) => millisOf(input) >= 0 && millisOf(input) < Infinity,
)

export const wholeNumber = (least: number, most: number = Number.MAX_SAFE_INTEGER): Schema.Decoder<number> =>
  expecting(
    most === Number.MAX_SAFE_INTEGER ? `a whole number of ${least} or more` : `a whole number from ${least} to ${most}`,
    (input) => Number.isInteger(input) && Number(input) >= least && Number(input) <= most,
  )

/** The system ends a string at its first NUL. */
export const isSystemString = (input: unknown): input is string => Predicate.isString(input) && !input.includes("\0")

export const isVariableName = (name: string): boolean => /^[^=\0]+$/.test(name)

/** Linux refuses any one argument or variable of this size, counting its final NUL. */
export const longestString = 128 * 1024

export const isTooLong = (text: string): boolean =>
  process.platform === "linux" && text.length * 3 >= longestString && Buffer.byteLength(text) >= longestString

export const Label = expecting<string>(
  "a non-empty string without a NUL",
  (input) => isSystemString(input) && input !== "",
)

export const AbsolutePath = expecting<string>("an absolute path", (path) => isSystemString(path) && isAbsolute(path))

export const callback = <F>(): Schema.Decoder<F> => expecting("a function", Predicate.isFunction)

/** A duration that has been validated, in milliseconds. */
export const toMillis = (input: Duration.Input): number => Duration.toMillis(Duration.fromInputUnsafe(input))

export const millisIfAny = (input: Duration.Input | undefined): number | undefined =>
  input === undefined ? undefined : toMillis(input)
