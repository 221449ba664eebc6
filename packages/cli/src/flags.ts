import { Duration, Option } from "effect"
import { Flag } from "effect/cli"

export const json = Flag.Boolean("json").pipe(Flag.withDescription("Print the result as JSON"), Flag.withDefault(false))

export const engine = Flag.Literals("engine", ["auto", "node", "supervisor"]).pipe(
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

/** A flag that may be left out. */
export const maybe = <A>(flag: Flag.Flag<A>): Flag.Flag<A | undefined> =>
  Flag.map(Flag.optional(flag), Option.getOrUndefined)

export const duration = (name: string, description: string): Flag.Flag<Duration.Duration | undefined> =>
  Flag.String(name).pipe(
    Flag.withMetavar("DURATION"),
    Flag.withDescription(description),
    Flag.filterMap(parseDuration, () => 'a duration such as 30, 500ms, 2m or "90 seconds"'),
    maybe,
  )
