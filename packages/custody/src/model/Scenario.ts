// What a scenario may say. Each filter returns `true` for a good value, and otherwise what is wrong with it.
import { isAbsolute } from "node:path"
import { Effect, identity, Predicate, Record, Schema, SchemaTransformation } from "../effect.ts"
import { anyCaseStruct, normalizeName } from "./anyCaseStruct.ts"
import { ceilings } from "./Capture.ts"
import type { InvalidOptions } from "./errors.ts"
import { isKey, keyNames } from "./keyNames.ts"
import { Click, Scroll } from "./mouse.ts"
import { reveal, revealed, type Secret, TerminalSize } from "./options.ts"
import { parseSignal, Signal } from "./signals.ts"
import * as Is from "./validate.ts"

const maxArguments = 10_000
const maxSecrets = 1000
const maxVariables = 50_000

const filter = Schema.makeFilter

/** The type allows `undefined`. Since `anyCaseStruct` drops that, the schema need not. */
const optional = <A>(field: Schema.Decoder<A>) => Schema.optionalKey<Schema.Decoder<A | undefined>>(field)

const atMost = (max: number, count: number): true | string =>
  count <= max || `it has ${count} entries, and at most ${max} are allowed`

/** A list that is too long is refused before any of its entries is read. */
const list = <A>(what: string, item: Schema.Decoder<A>, max: number): Schema.Decoder<ReadonlyArray<A>> =>
  Is.expecting<ReadonlyArray<unknown>>(`a list of ${what}`, Array.isArray)
    .check(filter(({ length }) => atMost(max, length)))
    .pipe(Schema.decodeTo(Schema.Array(item)))

const millis = (least: number): Schema.Decoder<number> =>
  Is.expecting(
    `a number of milliseconds from ${least} to ${ceilings.durationMs}`,
    (input) => Predicate.isNumber(input) && input >= least && input <= ceilings.durationMs,
  )

const Text = Is.expecting<string>("a string", Predicate.isString)
const SecretText = Is.expecting<Secret>("a string", (input) => Predicate.isString(revealed(input)))
const isVisible = (text: string): boolean => !/[^\P{Cc}\t\r\n]/u.test(text)
const VisibleText = Text.check(
  filter((text) => /[^\r]/.test(text) || "it is empty, so give some text or remove it"),
  filter((text) => isVisible(text) || "escapes and control characters never match, so give only the visible text"),
)
const Key = Text.check(filter((name) => isKey(name) || `expected ${keyNames}. Text goes in input`))
const AnyCaseSignal: Schema.Decoder<NodeJS.Signals> = Text.pipe(
  Schema.decode(SchemaTransformation.transform({ decode: (text) => parseSignal(text) ?? text, encode: identity })),
  Schema.decodeTo(Signal),
)

const fitsSystem = filter((given: Secret) => {
  if (!Is.isSystemString(reveal(given))) return "it holds a NUL character, which the system cannot pass on"
  return !Is.isTooLong(reveal(given)) || "the system allows it 128 KiB, so pass it in a file"
})
const absolutePath = (example: string): Schema.Decoder<string> =>
  Text.check(fitsSystem).check(filter((path) => isAbsolute(path) || `expected an absolute path, such as ${example}`))

const notVariableName = `expected a variable's name, without "="`
const Variable = Text.check(filter((name) => Is.isVariableName(name) || notVariableName))
const Variables = list("names of variables", Variable, maxSecrets)
/** With these variables, the loader would run code of the scenario's choosing inside any approved executable. */
const loader = /^(?:LD_(?:PRELOAD|AUDIT|LIBRARY_PATH)|GCONV_PATH|DYLD_.*)$/
const notApproved = "it loads code that is not approved, so set it in the host and list it in inheritEnv"
const Environment: Schema.Decoder<Readonly<Record<string, Secret>>> = Is.expecting<Record<string, unknown>>(
  "an object of names and values",
  Predicate.isObject,
).pipe(
  Schema.check(
    filter((env) => {
      const names = Object.keys(env).filter((name) => env[name] !== undefined)
      for (const name of names.slice(0, maxVariables)) {
        if (!Is.isVariableName(name)) return { path: [name], issue: notVariableName }
        if (loader.test(name)) return { path: [name], issue: notApproved }
      }
      return atMost(maxVariables, names.length)
    }),
  ),
  Schema.decode(SchemaTransformation.transform({ decode: Record.filter(Predicate.isNotUndefined), encode: identity })),
  Schema.decodeTo(Schema.Record(Schema.String, SecretText.check(fitsSystem))),
)

/** What an event waits for. Those that are given are waited for in this order. */
export interface WaitCondition extends Schema.Struct.Type<typeof conditionFields> {}
const conditionFields = {
  /** Output that holds this, after the previous match of a `text`. Escapes are ignored. */
  text: optional(VisibleText),
  /** A screen that shows this. */
  screen: optional(VisibleText),
  /** This long without output. */
  quietMs: optional(millis(1)),
}
const WaitCondition: Schema.Decoder<WaitCondition> = anyCaseStruct(conditionFields).check(
  filter((given) => Object.keys(given).length > 0 || "it is empty, so give text, screen or quietMs"),
)

/** At most one of `at` and `after`, and at most one action. */
export interface ScenarioEvent extends Schema.Struct.Type<typeof eventFields> {}
const eventFields = {
  /** Not before this long from the start. */
  at: optional(millis(0)),
  after: optional(WaitCondition),
  /** Types this. A `Redacted` value is a secret. */
  input: optional(SecretText),
  /** Presses these, such as `"Enter"` and `"Ctrl+C"`. */
  keys: optional(list('key names, such as ["Ctrl+C"]', Key, maxArguments)),
  /** Presses and releases a mouse button. Rows and columns count from zero. */
  click: optional<Click>(anyCaseStruct(Click.fields)),
  /** Turns the mouse wheel. */
  scroll: optional<Scroll>(anyCaseStruct(Scroll.fields)),
  resize: optional<TerminalSize>(anyCaseStruct(TerminalSize.fields)),
  /** Goes to the program's process group. */
  signal: optional(AnyCaseSignal),
  /** Puts a label in the recording. */
  marker: optional(Text),
  /** Stops the program and all that it started. The capture counts as whole. */
  stop: optional(Is.expecting<true>("the boolean true", (input) => input === true)),
}
const actions = ["input", "keys", "click", "scroll", "resize", "signal", "marker", "stop"] as const
const ScenarioEvent: Schema.Decoder<ScenarioEvent> = anyCaseStruct(eventFields).check(
  filter((given) => {
    const done = actions.filter((action) => action in given)
    if (done.length > 1) return `it has ${done.join(" and ")}, so make an event of each, in the order that you want`
    if ("at" in given && "after" in given) return "it has both at and after, so move one to an event of its own"
    return Object.keys(given).length > 0 || `it is empty, so give one of ${actions.join(", ")}`
  }),
)
const listInOrder = "Times count from the start, so list the events in their order"
const inOrder = filter((events: ReadonlyArray<ScenarioEvent>) => {
  let latest = 0
  for (const [index, { at = latest }] of events.entries()) {
    if (at < latest) return { path: [index, "at"], issue: `an earlier event is at ${latest}. ${listInOrder}` }
    latest = at
  }
  return true
})

export interface ScenarioLimits extends Schema.Struct.Type<typeof limitFields> {}
const limitFields = {
  /** 30 seconds by default. */
  durationMs: optional(millis(1)),
  /** The longest time without output or an event: 30 seconds. */
  idleMs: optional(millis(1)),
  /** 10,000. */
  frames: optional(Is.wholeNumber(1, ceilings.frames)),
  /** Of output and input together: 8 MiB. */
  bytes: optional(Is.wholeNumber(1, ceilings.bytes)),
}
const ScenarioLimits: Schema.Decoder<ScenarioLimits> = anyCaseStruct(limitFields)

/** A program, and what to do to it. Times are in milliseconds. */
export interface Scenario extends Schema.Struct.Type<typeof scenarioFields> {}
const scenarioFields = {
  /** An absolute path, which must be approved. No shell is involved. */
  executable: absolutePath("/bin/cat. PATH is not searched"),
  args: optional(list("strings", Text.check(fitsSystem), maxArguments)),
  /** An absolute path. By default the layer's, or else the host's. */
  cwd: optional(absolutePath("/tmp")),
  /** 80 by 24 unless told. */
  cols: optional(TerminalSize.fields.cols),
  rows: optional(TerminalSize.fields.rows),
  /** A `Redacted` value is a secret. */
  env: optional(Environment),
  /** The variables to pass on from the host. None by default. */
  inheritEnv: optional(Variables),
  /** The variables whose values are secrets, whether set or inherited. */
  secretEnv: optional(Variables),
  /** Other values to mask, such as a passphrase that an event types. */
  secrets: optional(list("strings", SecretText, maxSecrets)),
  /** They happen in order, each after the one before. */
  events: optional(list("events", ScenarioEvent, ceilings.events).check(inOrder)),
  limits: optional(ScenarioLimits),
}
const decode = Schema.decodeUnknownEffect(anyCaseStruct(scenarioFields))

/** The error for a value at this path. */
export const invalidAt = (path: Is.Path, problem: string): InvalidOptions =>
  Is.invalid(path.map((part) => String(part).slice(0, 100)).join(".") || "scenario", problem)

/** Follows a path through the input. Gives that path as the input spells it, and the value at its end. */
const follow = (input: unknown, path: Is.Path): { readonly typedPath: Is.Path; readonly found: unknown } => {
  let found = input
  const typedPath = path.map((name) => {
    const parent: Record<string, unknown> = Object(found)
    const isSame = (key: string): boolean => normalizeName(key) === normalizeName(String(name))
    const key = Object.hasOwn(parent, name) ? name : (Object.keys(parent).find(isSame) ?? name)
    found = parent[key]
    return key
  })
  return { typedPath, found }
}

/** Says what kind of value was found, if that is not the kind that was expected, as with a number in quotes. */
const withKindFound = (problem: string, found: unknown): string => {
  const kind = found === null ? "null" : Array.isArray(found) ? "list" : typeof found
  const [, expected = kind] = /^expected an? (?:whole )?(number|string|list|object)/.exec(problem) ?? []
  if (expected === kind) return problem
  return `${problem}, but found ${Predicate.isNullish(found) ? "" : kind === "object" ? "an " : "a "}${kind}`
}

/** `complain` makes the error, and may add where in a file the path leads. */
export const readScenario = (input: unknown, complain = invalidAt): Effect.Effect<Scenario, InvalidOptions> =>
  Effect.mapError(
    Effect.suspend(() => decode(input)),
    (error) => {
      const { path, problem } = Is.firstProblem(error)
      const { typedPath, found } = follow(input, path)
      return complain(typedPath, withKindFound(problem, found))
    },
  )
