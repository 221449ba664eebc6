import { Clock, Effect } from "../../effect.ts"
import { conditionsIn, type Waited, type WaitRequest } from "../../model/waiting.ts"
import type { InvalidOptions, Refused, Unavailable } from "../../model/errors.ts"
import { excerptFrom } from "../../output/log/excerpts.ts"
import { Scanner, type TextMatch } from "../../output/log/Scanner.ts"
import { redactScreen } from "../../output/redact/redactScreen.ts"
import { firstMatch } from "../../output/text/matching.ts"
import { yieldIfBusy } from "../../model/yieldIfBusy.ts"
import type { Entry, Live } from "../Entry.ts"
import { checkCursor } from "../io/reads.ts"
import { withEmulator } from "../io/terminal.ts"
import { realTime } from "../Timer.ts"
import { anyOwnersPort, lastStatusOf, urlAnswers } from "./probes.ts"
import { ownPort } from "./ports.ts"
import { prompted, wantsInput } from "./prompt.ts"
import { quiet } from "./silence.ts"

type WithoutOutput<Answer> = Answer extends unknown
  ? Omit<Answer, "output" | "omittedBytes" | "cursor" | "info">
  : never

type WaitOutcome = WithoutOutput<Waited>

type Watch = Effect.Effect<WaitOutcome, Refused | Unavailable>

/** The conditions of a wait that are not text: ports, URLs, silence and input. */
const watchesFor = (entry: Entry, live: Live, request: WaitRequest): Array<Watch> => {
  const { layer, state } = entry
  const { port, portOwner, url, input, prompt } = request
  const watches: Array<Watch> = []
  if (port !== undefined) {
    const listening = portOwner === "anyone" && port !== "any" ? anyOwnersPort(entry, port) : ownPort(entry, live, port)
    watches.push(Effect.map(listening, (port) => ({ reason: "port", port })))
  }
  if (url !== undefined)
    watches.push(Effect.as(urlAnswers(entry, live, url, portOwner === "anyone"), { reason: "url" }))
  if (request.quiet !== undefined) watches.push(Effect.as(quiet(layer.time, live, request.quiet), { reason: "quiet" }))
  if (input === true) {
    // Where a read cannot be seen, a prompt is the best sign of one. But it may never come, so it needs another condition.
    const isAlone = conditionsIn(request).length === 1
    const reads = Effect.catch(wantsInput(live), (error) => (isAlone ? error : prompted(layer.time, live)))
    watches.push(Effect.as(reads, { reason: "input" }))
  }
  if (prompt === true) watches.push(Effect.as(prompted(layer.time, live), { reason: "input" }))
  // A job whose leader is gone is neither ready nor quiet, whoever still listens on its port.
  return watches.map((watch) =>
    Effect.tap(layer.time.use(watch), () => (state.isLeaderGone ? Effect.never : Effect.void)),
  )
}

/** Looks once at the output so far. */
type Look = Effect.Effect<WaitOutcome | undefined, InvalidOptions | Refused>

interface WaitStyle {
  /** For `expect` and `ready`. The echo of input is then no match, and the timeout also passes in real time. */
  readonly isExpected?: boolean
}

const inLog = (
  { output, typed }: Live,
  patterns: ReadonlyArray<string | RegExp>,
  cursor: number,
  { isExpected }: WaitStyle,
): Look => {
  const scanFrom = (cursor: number): Scanner => new Scanner(output, patterns, cursor, output.feed.backpressure())
  let scanner = scanFrom(cursor)
  const look: Look = Effect.suspend(() => Effect.flatMap(scanner.catchUp, judge))
  const judge = (found: TextMatch | undefined): Look => {
    if (found === undefined) return Effect.undefined
    if (isExpected !== true || !typed.isEcho(output.log, found)) return Effect.succeed({ reason: "text", ...found })
    scanner = scanFrom(found.matchCursor)
    return look
  }
  return look
}

const onScreen = Effect.fnUntraced(function* (
  live: Live,
  patterns: ReadonlyArray<string | RegExp>,
): Effect.fn.Return<WaitOutcome | undefined, InvalidOptions | Refused> {
  const views = yield* withEmulator(live, ({ readScreen, blanksBeforeCursor }) =>
    Effect.map(readScreen, (screen) => {
      const { text, lines, cursor } = redactScreen(screen, live.output.feed.secrets)
      // A screen drops trailing blanks, so a prompt such as "$ " is looked for up to the cursor as well.
      const padded = lines.map((line, row) => line + " ".repeat(row === cursor.row ? blanksBeforeCursor() : 0))
      return [text, padded.join("\n")]
    }),
  )
  for (const pattern of patterns) {
    const found = yield* firstMatch("screen", pattern, views)
    if (found !== undefined) return { reason: "text", match: found.text }
  }
  return undefined
})

const looksFor = (
  live: Live,
  { text, screen, cursor }: WaitRequest & { cursor: number },
  style: WaitStyle,
): ReadonlyArray<Look> => [
  ...(text === undefined ? [] : [inLog(live, [text].flat(), cursor, style)]),
  ...(screen === undefined ? [] : [Effect.suspend(() => onScreen(live, [screen].flat()))]),
]

const keepLooking = Effect.fnUntraced(function* (
  { output }: Live,
  look: Look,
): Effect.fn.Return<WaitOutcome, InvalidOptions | Refused> {
  while (true) {
    const { size } = output.log
    const found = yield* look
    if (found !== undefined) return found
    yield* output.changed.until(() => output.log.size > size)
  }
})

const buffering =
  "It has been silent, and many programs buffer their output on a pipe. Start it with pty, or make it flush, as python -u does."

/** Whether the job has written nothing at all, or nothing in the second half of a wait for its text. */
const mayBeBuffering = ({ plan, layer }: Entry, { output }: Live, { text, timeout = 0 }: WaitRequest): boolean => {
  const { io } = plan.spec
  if (timeout === 0 || io._tag === "Pty" || io.fds[1] !== "output") return false
  return output.bytes === 0 || (text !== undefined && layer.time.now() - output.lastOutputAt >= timeout / 2)
}

export const waitFor = Effect.fnUntraced(function* (
  entry: Entry,
  live: Live,
  request: WaitRequest,
  style: WaitStyle = {},
): Effect.fn.Return<Waited, InvalidOptions | Refused | Unavailable> {
  const options = { ...request, cursor: request.cursor === "now" ? live.output.log.size : (request.cursor ?? 0) }
  yield* checkCursor(live, options.cursor)
  const watches = watchesFor(entry, live, options)
  // Waits yield as they begin and end, since a thousand that did so in one turn would stall the host. One with a watch
  // begins at once, because its watch counts from now.
  const began = yield* Clock.monotonicTimeNanos
  if (watches.length === 0) yield* yieldIfBusy
  const left = (options.timeout ?? Infinity) - Number((yield* Clock.monotonicTimeNanos) - began) / 1e6
  const looks = looksFor(live, options, style)
  const timeUp = Effect.as(Effect.andThen(Effect.sleep(Math.max(0, Math.ceil(left))), yieldIfBusy), {
    reason: "timeout",
  }) satisfies Watch
  let outcome = yield* Effect.raceAllFirst([
    ...looks.map((look) => keepLooking(live, look)),
    Effect.as(Effect.andThen(entry.state.result, yieldIfBusy), { reason: "ended" }) satisfies Watch,
    ...watches,
    timeUp,
    ...(style.isExpected === true ? [realTime.use(timeUp)] : []),
  ])
  // Text that was written in time counts, even if it had not been looked at yet.
  for (const look of looks) if (outcome.reason !== "text") outcome = (yield* look) ?? outcome

  live.typed.noteWait()
  const { text, omittedBytes, cursor } = yield* excerptFrom(live.output, options.cursor, entry.layer.limits.textBytes)
  const hasHint = outcome.reason === "timeout" && !entry.state.isLeaderGone && mayBeBuffering(entry, live, request)
  const urlStatus =
    outcome.reason === "timeout" && request.url !== undefined ? lastStatusOf(live, request.url) : undefined
  return {
    ...outcome,
    ...(hasHint && { hint: buffering }),
    ...(urlStatus !== undefined && { urlStatus }),
    output: text,
    omittedBytes,
    cursor,
    info: entry.info,
  }
})
