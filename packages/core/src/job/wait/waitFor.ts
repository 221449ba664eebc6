import { Deferred, Effect, Predicate, Schema } from "effect"
import * as Is from "../../model/validate.ts"
import type { InvalidOptions, Refused, Unavailable } from "../../model/errors.ts"
import { matchEnd, readExcerpt } from "../../output/log/reads.ts"
import { redactScreen } from "../../output/redact/redactScreen.ts"
import { Scanner } from "../../output/log/Scanner.ts"
import { withEmulator } from "../io/controls.ts"
import { silence } from "../manager/deadlines.ts"
import type { Entry, Live } from "../Entry.ts"
import type { Waited, WaitOptions } from "../../client/Job.ts"
import { anyonesPort, ownPort, wantsInput } from "./watches.ts"

export const Pattern = Is.expecting(
  "a non-empty string or a RegExp",
  (input) => (Predicate.isString(input) && input !== "") || input instanceof RegExp,
)

const Port = Is.wholeNumber(1, 65535)

const validOptions = Is.validator(
  "options",
  Is.optionsOf({
    text: Pattern,
    screen: Pattern,
    port: Is.expecting('a port from 1 to 65535, or "any"', (input) => input === "any" || Schema.is(Port)(input)),
    portOwner: Schema.Literals(["job", "anyone"]),
    quiet: Is.FiniteDuration,
    input: Schema.Boolean,
    timeout: Is.AnyDuration,
    cursor: Is.wholeNumber(0),
  } satisfies Record<keyof WaitOptions, unknown>),
)

type Finding = Pick<Waited, "reason" | "matchCursor" | "port">
/** Looks once at the output so far. */
type Look = Effect.Effect<Finding | undefined, Refused>
type Watch = Effect.Effect<Finding, Refused | Unavailable>

const looksFor = (live: Live, { text, screen, cursor = 0 }: WaitOptions): ReadonlyArray<Look> => {
  const inLog = (pattern: string | RegExp): Look =>
    Effect.map(new Scanner(live.output, pattern, cursor).catchUp, (matchCursor) =>
      matchCursor === undefined ? undefined : { reason: "text", matchCursor },
    )
  // A screen drops trailing blanks, so a prompt such as "$ " is looked for up to the cursor as well.
  const onScreen = (pattern: string | RegExp): Look =>
    withEmulator(live, ({ screen, blanksBeforeCursor }) => {
      const { text, lines, cursor } = redactScreen(screen(), live.output.feed.secrets)
      const padded = lines.map((line, row) => line + " ".repeat(row === cursor.row ? blanksBeforeCursor() : 0))
      const found = matchEnd(pattern, text) >= 0 || matchEnd(pattern, padded.join("\n")) >= 0
      return Effect.succeed(found ? { reason: "text" } : undefined)
    })
  return [...(text === undefined ? [] : [inLog(text)]), ...(screen === undefined ? [] : [onScreen(screen)])]
}

const keepLooking = Effect.fnUntraced(function* ({ output }: Live, look: Look): Effect.fn.Return<Finding, Refused> {
  while (true) {
    const { size } = output.log
    const found = yield* look
    if (found !== undefined) return found
    yield* output.changed.until(() => output.log.size > size)
  }
})

const watchesFor = (entry: Entry, live: Live, { port, portOwner, quiet, input }: WaitOptions): Array<Watch> => {
  const since = entry.now()
  const watches: Array<Watch> = []
  if (port !== undefined) {
    const listening = portOwner === "anyone" && port !== "any" ? anyonesPort(entry, port) : ownPort(entry, live, port)
    watches.push(Effect.map(listening, (port) => ({ reason: "port", port })))
  }
  if (quiet !== undefined) {
    const still = silence(entry, live, Is.toMillis(quiet), () => Math.max(since, live.output.lastActivityAt))
    watches.push(Effect.as(still, { reason: "quiet" }))
  }
  if (input === true) watches.push(Effect.as(wantsInput(entry, live), { reason: "input" }))
  // A job whose leader is gone is neither ready nor quiet, whoever still listens on its port.
  return watches.map((watch) => Effect.tap(watch, () => (entry.isLeaderGone ? Effect.never : Effect.void)))
}

export const waitFor = Effect.fnUntraced(function* (
  entry: Entry,
  live: Live,
  textBytes: number,
  options: WaitOptions,
): Effect.fn.Return<Waited, InvalidOptions | Refused | Unavailable> {
  yield* validOptions(options)
  if (options.portOwner === "anyone" && typeof options.port !== "number") {
    return yield* Is.invalid("port", 'portOwner: "anyone" needs the number of a port')
  }
  const ended: Watch = Effect.as(Deferred.await(entry.ended), { reason: "ended" })
  const looks = looksFor(live, options)
  let finding = yield* Effect.raceAllFirst([
    ...looks.map((look) => keepLooking(live, look)),
    ended,
    ...watchesFor(entry, live, options),
    Effect.as(Effect.sleep(options.timeout ?? Infinity), { reason: "timeout" }) satisfies Watch,
  ])
  // Text that was written in time counts, even if it had not been looked at yet.
  for (const look of looks) if (finding.reason !== "text") finding = (yield* look) ?? finding

  const { text, omittedBytes, cursor } = readExcerpt(live.output, options.cursor ?? 0, textBytes)
  return { ...finding, output: text, omittedBytes, cursor, info: entry.info }
})
