import { Effect } from "effect"
import type { WaitRequest } from "../../backend/Backend.ts"
import type { Waited } from "../../model/waiting.ts"
import type { InvalidOptions, Refused, Unavailable } from "../../model/errors.ts"
import { matchEnd, readExcerpt } from "../../output/log/reads.ts"
import { Scanner } from "../../output/log/Scanner.ts"
import { redactScreen } from "../../output/redact/redactScreen.ts"
import type { Entry, Live } from "../Entry.ts"
import { checkCursor } from "../io/reads.ts"
import { withEmulator } from "../io/terminal.ts"
import { watchesFor } from "./watches.ts"

type Finding = Pick<Waited, "reason" | "matchCursor" | "port">
/** Looks once at the output so far. */
type Look = Effect.Effect<Finding | undefined, Refused>
type Watch = Effect.Effect<Finding, Refused | Unavailable>

const looksFor = (live: Live, { text, screen, cursor = 0 }: WaitRequest & { cursor: number }): ReadonlyArray<Look> => {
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
  return [...[text ?? []].flat().map(inLog), ...[screen ?? []].flat().map(onScreen)]
}

const keepLooking = Effect.fnUntraced(function* ({ output }: Live, look: Look): Effect.fn.Return<Finding, Refused> {
  while (true) {
    const { size } = output.log
    const found = yield* look
    if (found !== undefined) return found
    yield* output.changed.until(() => output.log.size > size)
  }
})

export const waitFor = Effect.fnUntraced(function* (
  entry: Entry,
  live: Live,
  request: WaitRequest,
): Effect.fn.Return<Waited, InvalidOptions | Refused | Unavailable> {
  const options = { ...request, cursor: request.cursor === "now" ? live.output.log.size : (request.cursor ?? 0) }
  yield* checkCursor(live, options.cursor)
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

  const { text, omittedBytes, cursor } = readExcerpt(live.output, options.cursor, entry.layer.limits.textBytes)
  return { ...finding, output: text, omittedBytes, cursor, info: entry.info }
})
