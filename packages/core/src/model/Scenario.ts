// What a scenario may say.
import { isAbsolute } from "node:path"
import { Effect, Predicate, Redacted } from "effect"
import { reveal, type Secret, type TerminalSize } from "./options.ts"
import { invalid, isSystemString, isTooLong } from "./validate.ts"
import { isSignal } from "../common/signals.ts"
import type { InvalidOptions } from "./errors.ts"
import { encodeKey, keyNames } from "./keys.ts"
import { ceilings } from "./Capture.ts"
import { checked, dictionary, fields, list, Misfit, type Path, type Reader, value, wholeNumber } from "./shape.ts"

/** A program, and what to do to it. Times are in milliseconds. */
export interface Scenario {
  /** An absolute path, which must be approved. No shell is involved. */
  readonly executable: string
  readonly args?: ReadonlyArray<string> | undefined
  /** An absolute path. By default the layer's, or else the host's. */
  readonly cwd?: string | undefined
  /** 80 by 24 unless told. */
  readonly cols?: number | undefined
  readonly rows?: number | undefined
  /** A `Redacted` value is a secret. */
  readonly env?: Readonly<Record<string, Secret>> | undefined
  /** The variables to pass on from the host. None by default. */
  readonly inheritEnv?: ReadonlyArray<string> | undefined
  /** The variables whose values are secrets, whether set or inherited. */
  readonly secretEnv?: ReadonlyArray<string> | undefined
  /** Other values to mask, such as a passphrase that an event types. */
  readonly secrets?: ReadonlyArray<Secret> | undefined
  /** They happen in order, each after the one before. */
  readonly events?: ReadonlyArray<ScenarioEvent> | undefined
  readonly limits?: ScenarioLimits | undefined
}

/** At most one of `at` and `after`, and at most one action. */
export interface ScenarioEvent {
  /** Not before this long from the start. */
  readonly at?: number | undefined
  readonly after?: Condition | undefined
  /** Types this. A `Redacted` value is a secret. */
  readonly input?: Secret | undefined
  /** Presses these, such as `"Enter"` and `"Ctrl+C"`. */
  readonly keys?: ReadonlyArray<string> | undefined
  readonly resize?: TerminalSize | undefined
  /** Goes to the program's process group. */
  readonly signal?: NodeJS.Signals | undefined
  /** Puts a label in the recording. */
  readonly marker?: string | undefined
  /** Stops the program and all that it started. The capture counts as whole. */
  readonly stop?: true | undefined
}

/** Those that are given are waited for in this order. */
export interface Condition {
  /** Output that holds this, after the previous match of a `text`. Escapes are ignored. */
  readonly text?: string | undefined
  /** A screen that shows this. */
  readonly screen?: string | undefined
  /** This long without output. */
  readonly quietMs?: number | undefined
}

export interface ScenarioLimits {
  /** 30 seconds by default. */
  readonly durationMs?: number | undefined
  /** The longest time without output or an event: 30 seconds. */
  readonly idleMs?: number | undefined
  /** 10,000. */
  readonly frames?: number | undefined
  /** Of output and input together: 8 MiB. */
  readonly bytes?: number | undefined
}

const [mostWords, mostSecrets] = [10_000, 1000]

const text = value("a string", Predicate.isString)
const phrase = checked(text, (given) => {
  if (given.replaceAll("\r", "") === "") return "it is empty, so give some text or remove it"
  return /[^\P{Cc}\t\r\n]/u.test(given) && "escapes and control characters never match, so give only the visible text"
})
const secret = value("a string", (input): input is Secret =>
  Predicate.isString(Redacted.isRedacted(input) ? Redacted.value(input) : input),
)

const unfitForSystem = (given: Secret): string | false =>
  isSystemString(reveal(given))
    ? isTooLong(reveal(given)) && "the system allows it 128 KiB, so pass it in a file"
    : "it holds a NUL character, which the system cannot pass on"

const absolutePath = (example: string): Reader<string> =>
  checked(checked(text, unfitForSystem), (path) => !isAbsolute(path) && `expected an absolute path, such as ${example}`)

const variable = checked(text, (name) => !/^[^=\0]+$/.test(name) && `expected a variable's name, without "="`)
const variables = list("names of variables", variable, mostSecrets)

/** With these, the loader would run code of the scenario's choosing inside any approved executable. */
const settable = checked(
  variable,
  (name) =>
    /^(?:LD_(?:PRELOAD|AUDIT|LIBRARY_PATH)|GCONV_PATH|DYLD_.*)$/.test(name) &&
    "it loads code that is not approved, so set it in the host and list it in inheritEnv",
)

const millis = (least: number): Reader<number> =>
  value(
    `a number of milliseconds from ${least} to ${ceilings.durationMs}`,
    (input): input is number => Predicate.isNumber(input) && input >= least && input <= ceilings.durationMs,
  )

const dimension = wholeNumber(1, ceilings.dimension)

const signalName = value('a string that names a signal, such as "SIGTERM"', isSignal)

const key = checked(text, (name) => encodeKey(name, false) === undefined && `expected ${keyNames}. Text goes in input`)

const condition = checked(
  fields<Condition>({ text: phrase, screen: phrase, quietMs: millis(1) }),
  (given) => Object.keys(given).length === 0 && "it is empty, so give text, screen or quietMs",
)

const actions = ["input", "keys", "resize", "signal", "marker", "stop"] as const

const event = checked(
  fields<ScenarioEvent>({
    at: millis(0),
    after: condition,
    input: secret,
    keys: list('key names, such as ["Ctrl+C"]', key, mostWords),
    resize: fields<TerminalSize>({ cols: dimension, rows: dimension }, ["cols", "rows"]),
    signal: (input, path) =>
      signalName(
        text(input, path)
          .toUpperCase()
          .replace(/^(?!SIG)/, "SIG"),
        path,
      ),
    marker: text,
    stop: value("the boolean true", (input) => input === true),
  }),
  (given) => {
    const done = actions.filter((action) => action in given)
    if (done.length > 1) return `it has ${done.join(" and ")}, so make an event of each, in the order that you want`
    if ("at" in given && "after" in given) return "it has both at and after, so move one to an event of its own"
    return Object.keys(given).length === 0 && `it is empty, so give one of ${actions.join(", ")}`
  },
)

const events: Reader<ReadonlyArray<ScenarioEvent>> = (input, path) => {
  const all = list("events", event, ceilings.events)(input, path)
  let latest = 0
  for (const [index, { at = latest }] of all.entries()) {
    if (at < latest) {
      const problem = `an earlier event is at ${latest}. Times count from the start, so list the events in their order`
      throw new Misfit([...path, index, "at"], problem)
    }
    latest = at
  }
  return all
}

const scenario = fields<Scenario>(
  {
    executable: absolutePath("/bin/cat. PATH is not searched"),
    args: list("strings", checked(text, unfitForSystem), mostWords),
    cwd: absolutePath("/tmp"),
    cols: dimension,
    rows: dimension,
    env: dictionary("an object of names and values", settable, checked(secret, unfitForSystem)),
    inheritEnv: variables,
    secretEnv: variables,
    secrets: list("strings", secret, mostSecrets),
    events,
    limits: fields<ScenarioLimits>({
      durationMs: millis(1),
      idleMs: millis(1),
      frames: wholeNumber(1, ceilings.frames),
      bytes: wholeNumber(1, ceilings.bytes),
    }),
  },
  ["executable"],
)

/** The error for a value at this path. */
export const invalidAt = (path: Path, problem: string): InvalidOptions =>
  invalid(path.map((part) => String(part).slice(0, 100)).join(".") || "scenario", problem)

/** `complain` words the error, and may add where in a file the path leads. */
export const readScenario = (input: unknown, complain = invalidAt): Effect.Effect<Scenario, InvalidOptions> =>
  Effect.suspend(() => {
    try {
      return Effect.succeed(scenario(input, []))
    } catch (error) {
      return error instanceof Misfit ? Effect.fail(complain(error.path, error.message)) : Effect.die(error)
    }
  })
