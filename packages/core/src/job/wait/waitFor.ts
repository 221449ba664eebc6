import { Effect } from "effect"
import type { WaitRequest } from "../../backend/Backend.ts"
import type { Waited } from "../../model/controls.ts"
import type { InvalidOptions, Refused, Unavailable } from "../../model/errors.ts"
import { matchEnd, readExcerpt } from "../../output/log/reads.ts"
import { Scanner } from "../../output/log/Scanner.ts"
import { redactScreen } from "../../output/redact/redactScreen.ts"
import type { Entry, Live } from "../Entry.ts"
import { checkCursor, withEmulator } from "../io/reads.ts"
import { quiet } from "./silence.ts"
import { anyonesPort, ownPort, wantsInput } from "./watches.ts"

type Finding = Pick<Waited, "reason" | "matchCursor" | "port">
/** Looks once at the output so far. */
type Look = Effect.Effect<Finding | undefined, Refused>
type Watch = Effect.Effect<Finding, Refused | Unavailable>

const looksFor = (live: Live, { text, screen, cursor = 0 }: WaitRequest): ReadonlyArray<Look> => {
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

const watchesFor = ({ layer, progress }: Entry, live: Live, request: WaitRequest): Array<Watch> => {
  const { port, portOwner, input } = request
  const watches: Array<Watch> = []
  if (port !== undefined) {
    const listening = portOwner === "anyone" && port !== "any" ? anyonesPort(port) : ownPort(live, port)
    watches.push(Effect.map(listening, (port) => ({ reason: "port", port })))
  }
  if (request.quiet !== undefined) watches.push(Effect.as(quiet(layer.time, live, request.quiet), { reason: "quiet" }))
  if (input === true) watches.push(Effect.as(wantsInput(live), { reason: "input" }))
  // A job whose leader is gone is neither ready nor quiet, whoever still listens on its port.
  return watches.map((watch) =>
    Effect.tap(layer.time.use(watch), () => (progress.isLeaderGone ? Effect.never : Effect.void)),
  )
}

export const waitFor = Effect.fnUntraced(function* (
  entry: Entry,
  live: Live,
  options: WaitRequest,
): Effect.fn.Return<Waited, InvalidOptions | Refused | Unavailable> {
  yield* checkCursor(live, options.cursor ?? 0)
  const ended: Watch = Effect.as(entry.progress.result, { reason: "ended" })
  const looks = looksFor(live, options)
  let finding = yield* Effect.raceAllFirst([
    ...looks.map((look) => keepLooking(live, look)),
    ended,
    ...watchesFor(entry, live, options),
    Effect.as(Effect.sleep(options.timeout ?? Infinity), { reason: "timeout" }) satisfies Watch,
  ])
  // Text that was written in time counts, even if it had not been looked at yet.
  for (const look of looks) if (finding.reason !== "text") finding = (yield* look) ?? finding

  const { text, omittedBytes, cursor } = readExcerpt(live.output, options.cursor ?? 0, entry.layer.limits.textBytes)
  return { ...finding, output: text, omittedBytes, cursor, info: entry.info }
})
