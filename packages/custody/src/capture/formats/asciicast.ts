// asciinema's formats, v2 and v3: a header line, and then a line of [seconds, code, data] for each event.
import { Effect, Predicate, Schema, Struct } from "../../effect.ts"
import { statusForSignal } from "../../model/signals.ts"
import { markCutOff, decoder, defaultOutcome, isSeconds, screenAfter, tooManyFrames, tryParseJson } from "./decoding.ts"
import { type CaptureFileError, malformed } from "./files.ts"
import { positionOf } from "./jsonc.ts"
import { type Capture, ceilings, type Frame, Outcome, rounded, Size } from "../../model/Capture.ts"

/** Neither version has an event for a signal, so it is written as a marker with this before its name. */
const signalLabel = "signal "

const eventOf = (frame: Frame): readonly [code: string, data: string] => {
  if (frame.type === "resize") return ["r", `${frame.cols}x${frame.rows}`]
  if (frame.type === "signal") return ["m", signalLabel + frame.signal]
  if (frame.type === "marker") return ["m", frame.label]
  return [frame.type === "output" ? "o" : "i", frame.data]
}

/** As a shell would report it. */
const exitStatusOf = ({ raw, ...ending }: Capture): number | undefined => {
  const { exitCode, signal } = raw ?? ending
  return exitCode ?? (signal === undefined ? undefined : statusForSignal(signal))
}

/** The header's `custody` field, which players ignore, keeps what the format cannot: the ending, and truncation. */
export function* formatCast(capture: Capture, version: 2 | 3): Generator<string> {
  const { cols, rows, frames } = capture
  const header = {
    version,
    ...(version === 2 ? { width: cols, height: rows } : { term: { cols, rows } }),
    timestamp: Math.floor(capture.startedAt / 1000),
    custody: { ...Struct.omit(capture, ["version", "cols", "rows", "screen"]), frames: frames.length },
  }
  let previous = 0
  const line = (at: number, event: ReadonlyArray<string>): string => {
    const micros = Math.max(previous, Math.round(at * 1000))
    const seconds = (version === 2 ? micros : micros - previous) / 1e6
    previous = micros
    return `${JSON.stringify([seconds, ...event])}\n`
  }
  yield `${JSON.stringify(header)}\n`
  for (const frame of frames) yield line(frame.at, eventOf(frame))
  const status = version === 3 ? exitStatusOf(capture) : undefined
  if (status !== undefined) yield line(capture.durationMs, ["x", String(status)])
}

const shared = {
  timestamp: Schema.optionalKey(Schema.NullOr(Schema.Finite)),
  command: Schema.optionalKey(Schema.NullOr(Schema.String)),
  custody: Schema.optionalKey(Schema.Struct({ ...Outcome.fields, frames: Schema.Int })),
}
const decodeHeader = decoder(
  Schema.Union([
    Schema.Struct({ version: Schema.Literal(2), width: Size.fields.cols, height: Size.fields.rows, ...shared }),
    Schema.Struct({ version: Schema.Literal(3), term: Size, ...shared }),
  ]),
)
const decodeSize = decoder(Size)

/** An edit by hand may leave a comma just before or after the closing bracket. */
const parseLine = (line: string): unknown =>
  tryParseJson(line) ?? tryParseJson(line.trimEnd().replace(/, ?([\]}]?)$/, "$1"))

/** Gives the lines that are neither blank nor comments. */
function* linesOf(text: string): Generator<RegExpExecArray, undefined> {
  for (const line of text.matchAll(/\S[^\r\n]*/g)) if (!/^(?:#|\/\/)/.test(line[0])) yield line
}

/** Whether the value is meant as the header, even if its version is wrong or quoted. */
const isHeader = (value: unknown): value is Readonly<Record<string, unknown>> =>
  Predicate.isObject(value) &&
  !("frames" in value || "stdout" in value) &&
  ([2, 3, "2", "3"].some((version) => version === value.version) || "width" in value || "term" in value)

const isEvent = (value: unknown): value is readonly [number, string, unknown] =>
  Array.isArray(value) && value.length >= 3 && isSeconds(value[0]) && Predicate.isString(value[1])

/** Gives nothing for a code that is not a frame's. */
const frameOf = (
  at: number,
  [, code, data]: readonly [number, string, unknown],
  place: () => string,
  ours: boolean,
): Effect.Effect<Frame | undefined, CaptureFileError> => {
  if (!["o", "i", "r", "m"].includes(code)) return Effect.undefined
  if (!Predicate.isString(data)) return Effect.fail(malformed(place(), "expected a string as the event's data"))
  if (code === "r") {
    const [, cols, rows] = /^(\d+)x(\d+)$/.exec(data) ?? []
    if (cols === undefined) return Effect.fail(malformed(place(), 'expected a size such as "80x24"'))
    const size = decodeSize({ cols: Number(cols), rows: Number(rows) }, place)
    return Effect.map(size, (size) => ({ at, type: "resize", ...size }))
  }
  if (code !== "m") return Effect.succeed({ at, type: code === "o" ? "output" : "input", data })
  const isSignal = ours && data.startsWith(`${signalLabel}SIG`)
  return Effect.succeed(
    isSignal ? { at, type: "signal", signal: data.slice(signalLabel.length) } : { at, type: "marker", label: data },
  )
}

/** Gives `undefined` if the first line is not an asciicast's header. */
export const parseCast = Effect.fnUntraced(function* (
  text: string,
): Effect.fn.Return<Capture | undefined, CaptureFileError> {
  const lines = linesOf(text)
  // Counting lines is slow, so it is only done for an error.
  const placeOf = ({ index }: RegExpExecArray): string => `line ${positionOf(text, index).line}`
  const first = lines.next().value
  const given = first && parseLine(first[0])
  if (first === undefined || !isHeader(given)) return undefined
  if (given.version !== 2 && given.version !== 3) {
    return yield* malformed(`${placeOf(first)}, version`, "expected the number 2 or 3, without quotes")
  }
  const header = yield* decodeHeader(given, () => placeOf(first))
  const { custody } = header
  const frames: Array<Frame> = []
  let at = 0
  let isCut = false
  let exitCode: number | undefined

  for (const line of lines) {
    const event = parseLine(line[0])
    isCut = event === undefined && lines.next().done === true
    if (isCut) break
    if (!isEvent(event)) return yield* malformed(placeOf(line), 'expected an event such as [1.5, "o", "text"]')
    at = rounded(header.version === 2 ? Math.max(at, event[0] * 1000) : at + event[0] * 1000)
    const [, code, data] = event
    const isStatus = code === "x" && (Predicate.isString(data) || Predicate.isNumber(data))
    if (isStatus && /^-?\d{1,10}$/.test(String(data))) exitCode = Number(data)
    const frame = yield* frameOf(at, event, () => placeOf(line), custody !== undefined)
    if (frame !== undefined && frames.push(frame) > ceilings.frames) return yield* tooManyFrames()
  }

  const size = header.version === 2 ? { cols: header.width, rows: header.height } : header.term
  const outcome: Outcome = custody ?? {
    ...defaultOutcome(header.command, at),
    startedAt: Math.min(Math.max(0, header.timestamp ?? 0), Number.MAX_SAFE_INTEGER) * 1000,
    ...(exitCode !== undefined && { status: "exited", exitCode }),
  }
  return {
    version: 1,
    ...size,
    ...(isCut || frames.length < (custody?.frames ?? 0) ? markCutOff(outcome, frames.length) : outcome),
    screen: yield* screenAfter({ ...size, frames }),
    frames,
  }
})
