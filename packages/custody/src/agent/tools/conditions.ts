// The Schemas of the conditions that the model can wait for.
import { Predicate, Schema, Struct } from "../../effect.ts"
import { between, field } from "./tool.ts"

export const defaultTimeout = 60_000

const Milliseconds = between(0, 86_400_000)

/** No permission is asked for the request, so it must not leave this machine. */
const LocalUrl = Schema.String.check(
  Schema.makeFilter(
    (url) =>
      (URL.canParse(url) &&
        /^https?:\/\/(localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1?])(:\d+)?$/.test(new URL(url).origin)) ||
      "Expected an http URL on localhost",
  ),
  // A description goes on the last check, and reaches the JSON Schema only if that check has a form there.
  Schema.isMinLength(1),
)

const schemas = {
  text: Schema.Union([Schema.NonEmptyString, Schema.Array(Schema.NonEmptyString).check(Schema.isMinLength(1))]),
  port: between(0, 65_535),
  url: LocalUrl,
  prompt: Schema.Boolean,
  quiet: Milliseconds,
  timeout: Milliseconds,
  background: Schema.Boolean,
}

/** The fields of `terminal_wait`. They are described once, since every word is sent with every request. */
export const conditions = {
  text: field(schemas.text, "New output holds this literal text, or any of a list"),
  port: field(schemas.port, "It listens on this port; 0 for any"),
  url: field(schemas.url, "A GET of this localhost URL, on its own port, succeeds"),
  prompt: field(schemas.prompt, "It asks for input"),
  quiet: field(schemas.quiet, "It is silent for this many ms"),
  timeout: field(schemas.timeout, "Give up after this many ms; it keeps running"),
  background: field(schemas.background, "Return at once, and be told later of a match"),
  from: field(Schema.Literal("now"), "Ignore earlier output"),
}

const Conditions = Schema.Struct(Struct.map(schemas, Schema.optionalKey))

export type Conditions = typeof Conditions.Type

export const wait = field(Conditions, "Then wait, as terminal_wait does; {} for the end")

/** Moves fields from one object to another. A field that conflicts stays behind, so that decoding refuses it. */
const move = (names: ReadonlyArray<string>, from: object, to: object): readonly [from: object, to: object] => {
  const moved = names.filter((name) => !(name in to) || Object(to)[name] === Object(from)[name]) as Array<never>
  return [Struct.omit(from, moved), { ...to, ...Struct.pick(from, moved) }]
}

/**
 * Models often put a condition beside `wait` and not in it, so this moves the named fields in. A `timeout` by itself
 * does not make a `wait`, since the model may mean the command's. A terminal is in the background anyway, and these
 * waits always start from now, so a field that says only that is dropped.
 */
export const moveIntoWait =
  (...names: ReadonlyArray<keyof Conditions>) =>
  (input: unknown): unknown => {
    if (!Predicate.isObject(input) || !Predicate.isObject(input.wait ?? {})) return input
    const misplaced = names.filter((name) => name in input)
    if (input.wait === undefined && misplaced.every((name) => name === "timeout" || name === "background")) {
      return input.background === true ? Struct.omit(input, ["background"]) : input
    }
    const given = Object(input.wait)
    const [rest, wait] = move(misplaced, input, given.from === "now" ? Struct.omit(given, ["from"]) : given)
    return { ...rest, wait }
  }

/** `terminal_wait` has no `wait` field, but models send one. This moves its conditions to the top level. */
export const moveOutOfWait = (input: unknown): unknown => {
  if (!Predicate.isObject(input) || !Predicate.isObject(input.wait)) return input
  const [wait, rest] = move(Object.keys(input.wait), input.wait, input)
  return { ...rest, wait: Object.keys(wait).length === 0 ? undefined : wait }
}
