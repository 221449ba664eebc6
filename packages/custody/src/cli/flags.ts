import { Duration, Option } from "../effect.ts"
import { Flag } from "effect/cli"
import { parseSignal } from "../model/signals.ts"
import { EngineChoice } from "../model/options.ts"

export const text = (name: string, metavar: string, description: string): Flag.Flag<string> =>
  Flag.String(name).pipe(Flag.withMetavar(metavar), Flag.withDescription(description))

export const toggle = (name: string, description: string): Flag.Flag<boolean> =>
  Flag.Boolean(name).pipe(Flag.withDescription(description), Flag.withDefault(false))

/** A flag that may be left out. */
export const maybe = <A>(flag: Flag.Flag<A>): Flag.Flag<A | undefined> =>
  Flag.map(Flag.optional(flag), Option.getOrUndefined)

/** Makes a kind of optional flag, whose text is parsed. An error says what was `expected`. */
export const parsedFlag =
  <A>(metavar: string, parse: (text: string) => Option.Option<A>, expected: string) =>
  (name: string, description: string): Flag.Flag<A | undefined> =>
    maybe(Flag.filterMap(text(name, metavar, description), parse, () => expected))

export const secretEnv = text("secret-env", "NAME", "Mask this variable's value in all output. Repeatable").pipe(
  Flag.atLeast(0),
)

export const json = toggle("json", "Print the result as JSON")

export const engine = Flag.Literals("engine", EngineChoice.literals).pipe(
  Flag.withDescription("What runs the processes (default: auto)"),
  Flag.withDefault("auto"),
)

const units: ReadonlyArray<readonly [RegExp, number]> = [
  [/^(?:ms|millis?|milliseconds?)$/, 1],
  [/^(?:s|secs?|seconds?)?$/, 1000],
  [/^(?:m|mins?|minutes?)$/, 60_000],
  [/^(?:h|hours?)$/, 3_600_000],
  [/^(?:d|days?)$/, 86_400_000],
]

/** As for `timeout(1)`, a bare number is seconds. */
const parseDuration = (text: string): Option.Option<Duration.Duration> => {
  const [, amount, unit] = /^\s*(\d+\.?\d*|\.\d+)\s*([a-z]*)\s*$/.exec(text.toLowerCase()) ?? []
  const [, millis] = units.find(([name]) => unit !== undefined && name.test(unit)) ?? []
  return millis === undefined ? Option.none() : Option.some(Duration.millis(Number(amount) * millis))
}

export const duration = parsedFlag("DURATION", parseDuration, 'a duration such as 30, 500ms, 2m or "90 seconds"')

/** A bare number is bytes. As for `ulimit` and docker, a kilobyte is 1,024 of them, however it is spelt. */
const parseSize = (text: string): Option.Option<number> => {
  const [, amount, prefix = ""] = /^\s*(\d+\.?\d*|\.\d+)\s*(?:([kmgt])i?)?b?\s*$/.exec(text.toLowerCase()) ?? []
  const bytes = Math.floor(Number(amount) * 1024 ** (prefix === "" ? 0 : "kmgt".indexOf(prefix) + 1))
  return bytes >= 1 ? Option.some(bytes) : Option.none()
}

export const size = parsedFlag("SIZE", parseSize, "a size such as 512M or 1.5G")

export const signal = parsedFlag("SIGNAL", Option.liftNullishOr(parseSignal), "a signal such as INT, SIGHUP or 15")
