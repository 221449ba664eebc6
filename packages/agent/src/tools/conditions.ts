// What the model can wait for, as it writes that.
import { Effect, Schema, Struct } from "effect"
import { ToolError } from "../ToolError.ts"
import { between, field } from "./tool.ts"

export const defaultTimeout = 60_000

const Milliseconds = between(0, 86_400_000)

const plain = {
  text: Schema.Union([Schema.NonEmptyString, Schema.Array(Schema.String)]),
  port: between(0, 65_535),
  url: Schema.String,
  prompt: Schema.Boolean,
  quiet: Milliseconds,
  timeout: Milliseconds,
  background: Schema.Boolean,
}

/** The fields of `terminal_wait`. They are described once, since every word is sent with every request. */
export const conditions = {
  text: field(plain.text, "New output holds this literal text, or any of a list"),
  port: field(plain.port, "It listens on this port; 0 for any"),
  url: field(plain.url, "A GET of this succeeds"),
  prompt: field(plain.prompt, "It asks for input"),
  quiet: field(plain.quiet, "It is silent for this many ms"),
  timeout: field(plain.timeout, `Give up after this many ms (default ${defaultTimeout}); it keeps running`),
  background: field(plain.background, "Return at once, and be notified on a match"),
  from: field(Schema.Literal("now"), "Ignore earlier output"),
}

const Conditions = Schema.Struct(Struct.map(plain, Schema.optionalKey))

export type Conditions = typeof Conditions.Type

export const wait = field(Conditions, "Then wait, as terminal_wait does; {} for the end")

/** A tool's fields, and any others, which `waitOf` looks through. */
export const withStrays = <Fields extends Schema.Struct.Fields>(
  fields: Fields,
): Schema.StructWithRest<Schema.Struct<Fields>, readonly [Schema.$Record<Schema.String, Schema.Unknown>]> =>
  Schema.StructWithRest(Schema.Struct(fields), [Schema.Record(Schema.String, Schema.Unknown)])

/** Models often put a condition beside `wait` and not in it. It counts there too. */
export const waitOf = (
  wait: Conditions | undefined,
  strays: object,
): Effect.Effect<Conditions | undefined, ToolError> =>
  Effect.mapBoth(Schema.decodeUnknownEffect(Conditions)(Struct.omit(strays as Conditions, ["background"])), {
    onFailure: ({ message }) => new ToolError({ message: `Invalid condition to wait for: ${message}` }),
    onSuccess: (beside) =>
      Object.keys(beside).some((name) => name !== "timeout") || wait ? { ...beside, ...wait } : undefined,
  })
