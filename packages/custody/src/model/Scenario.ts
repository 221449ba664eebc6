// What a scenario may say. Each filter returns `true` for a good value, and otherwise what is wrong with it.
import { isAbsolute } from "node:path"
import { Effect, identity, Predicate, Redacted, Schema, SchemaIssue, SchemaParser, SchemaTransformation } from "effect"
import { reveal, type Secret, type TerminalSize } from "./options.ts"
import { invalid, isSystemString, isTooLong } from "./validate.ts"
import { isSignal } from "./signals.ts"
import type { InvalidOptions } from "./errors.ts"
import { isKey, keyNames } from "./keys.ts"
import type { Click, Scroll } from "./mouse.ts"
import { ceilings } from "./Capture.ts"
import { dictionary, list, optional, struct, value } from "./shape.ts"

const filter = Schema.makeFilter
const [mostWords, mostSecrets] = [10_000, 1000]

const between = (what: string, test: (input: unknown) => boolean) => (least: number, most: number) =>
  value(`${what} from ${least} to ${most}`, (n): n is number => test(n) && Number(n) >= least && Number(n) <= most)
const wholeNumber = between("a whole number", Number.isInteger)
const millis = (least: number) => between("a number of milliseconds", Predicate.isNumber)(least, ceilings.durationMs)
const Dimension = wholeNumber(1, ceilings.dimension)
const Size: Schema.Decoder<TerminalSize> = struct({ cols: Dimension, rows: Dimension })
const Place = wholeNumber(0, ceilings.dimension - 1)
const oneOf = <const Word extends string>(...words: ReadonlyArray<Word>): Schema.Decoder<Word> =>
  value(`a string, one of ${words.join(", ")}`, (input): input is Word => words.includes(input as Word))
const ClickEvent: Schema.Decoder<Click> = struct({
  row: Place,
  col: Place,
  button: optional(oneOf("left", "middle", "right")),
})
const ScrollEvent: Schema.Decoder<Scroll> = struct({
  direction: oneOf("up", "down"),
  times: optional(wholeNumber(1, 1000)),
  row: optional(Place),
  col: optional(Place),
})

const Text = value("a string", Predicate.isString)
const SecretText = value("a string", (input): input is Secret =>
  Predicate.isString(Redacted.isRedacted(input) ? Redacted.value(input) : input),
)
const isVisible = (text: string): boolean => !/[^\P{Cc}\t\r\n]/u.test(text)
const Phrase = Text.check(
  filter((text) => /[^\r]/.test(text) || "it is empty, so give some text or remove it"),
  filter((text) => isVisible(text) || "escapes and control characters never match, so give only the visible text"),
)
const Key = Text.check(filter((name) => isKey(name) || `expected ${keyNames}. Text goes in input`))
const toSignalName = (name: string): string => name.toUpperCase().replace(/^(?!SIG)/, "SIG")
const Signal: Schema.Decoder<NodeJS.Signals> = Text.pipe(
  Schema.decode(SchemaTransformation.transform({ decode: toSignalName, encode: identity })),
  Schema.decodeTo(value('a string that names a signal, such as "SIGTERM"', isSignal)),
)

const fitsSystem = filter((given: Secret) => {
  if (!isSystemString(reveal(given))) return "it holds a NUL character, which the system cannot pass on"
  return !isTooLong(reveal(given)) || "the system allows it 128 KiB, so pass it in a file"
})
const absolutePath = (example: string): Schema.Decoder<string> =>
  Text.check(fitsSystem).check(filter((path) => isAbsolute(path) || `expected an absolute path, such as ${example}`))

const Variable = Text.check(filter((name) => /^[^=\0]+$/.test(name) || `expected a variable's name, without "="`))
const Variables = list("names of variables", Variable, mostSecrets)
/** With these variables, the loader would run code of the scenario's choosing inside any approved executable. */
const loader = /^(?:LD_(?:PRELOAD|AUDIT|LIBRARY_PATH)|GCONV_PATH|DYLD_.*)$/
const notApproved = "it loads code that is not approved, so set it in the host and list it in inheritEnv"
const SettableVariable = Variable.check(filter((name) => !loader.test(name) || notApproved))

/** What an event waits for. Those that are given are waited for in this order. */
export interface Condition extends Schema.Struct.Type<typeof conditionFields> {}
const conditionFields = {
  /** Output that holds this, after the previous match of a `text`. Escapes are ignored. */
  text: optional(Phrase),
  /** A screen that shows this. */
  screen: optional(Phrase),
  /** This long without output. */
  quietMs: optional(millis(1)),
}
const Condition: Schema.Decoder<Condition> = struct(conditionFields).check(
  filter((given) => Object.keys(given).length > 0 || "it is empty, so give text, screen or quietMs"),
)

/** At most one of `at` and `after`, and at most one action. */
export interface ScenarioEvent extends Schema.Struct.Type<typeof eventFields> {}
const eventFields = {
  /** Not before this long from the start. */
  at: optional(millis(0)),
  after: optional(Condition),
  /** Types this. A `Redacted` value is a secret. */
  input: optional(SecretText),
  /** Presses these, such as `"Enter"` and `"Ctrl+C"`. */
  keys: optional(list('key names, such as ["Ctrl+C"]', Key, mostWords)),
  /** Presses and releases a mouse button. Rows and columns count from zero. */
  click: optional(ClickEvent),
  /** Turns the mouse wheel. */
  scroll: optional(ScrollEvent),
  resize: optional(Size),
  /** Goes to the program's process group. */
  signal: optional(Signal),
  /** Puts a label in the recording. */
  marker: optional(Text),
  /** Stops the program and all that it started. The capture counts as whole. */
  stop: optional(value("the boolean true", (input) => input === true)),
}
const actions = ["input", "keys", "click", "scroll", "resize", "signal", "marker", "stop"] as const
const ScenarioEvent: Schema.Decoder<ScenarioEvent> = struct(eventFields).check(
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
  frames: optional(wholeNumber(1, ceilings.frames)),
  /** Of output and input together: 8 MiB. */
  bytes: optional(wholeNumber(1, ceilings.bytes)),
}
const ScenarioLimits: Schema.Decoder<ScenarioLimits> = struct(limitFields)

/** A program, and what to do to it. Times are in milliseconds. */
export interface Scenario extends Schema.Struct.Type<typeof scenarioFields> {}
const scenarioFields = {
  /** An absolute path, which must be approved. No shell is involved. */
  executable: absolutePath("/bin/cat. PATH is not searched"),
  args: optional(list("strings", Text.check(fitsSystem), mostWords)),
  /** An absolute path. By default the layer's, or else the host's. */
  cwd: optional(absolutePath("/tmp")),
  /** 80 by 24 unless told. */
  cols: optional(Dimension),
  rows: optional(Dimension),
  /** A `Redacted` value is a secret. */
  env: optional(dictionary(SettableVariable, SecretText.check(fitsSystem))),
  /** The variables to pass on from the host. None by default. */
  inheritEnv: optional(Variables),
  /** The variables whose values are secrets, whether set or inherited. */
  secretEnv: optional(Variables),
  /** Other values to mask, such as a passphrase that an event types. */
  secrets: optional(list("strings", SecretText, mostSecrets)),
  /** They happen in order, each after the one before. */
  events: optional(list("events", ScenarioEvent, ceilings.events).check(inOrder)),
  limits: optional(ScenarioLimits),
}
const decode = SchemaParser.decodeUnknownEffect(struct(scenarioFields))

export type Path = ReadonlyArray<string | number>

/** The error for a value at this path. */
export const invalidAt = (path: Path, problem: string): InvalidOptions =>
  invalid(path.map((part) => String(part).slice(0, 100)).join(".") || "scenario", problem)

/** `complain` words the error, and may add where in a file the path leads. */
export const readScenario = (input: unknown, complain = invalidAt): Effect.Effect<Scenario, InvalidOptions> =>
  Effect.suspend(() => decode(input)).pipe(
    Effect.mapError((issue) => {
      const [first] = SchemaIssue.makeFormatterStandardSchemaV1()(issue).issues
      return complain((first?.path ?? []) as Path, first?.message ?? "it is not valid")
    }),
  )
