// asciinema's formats, v2 and v3: a header line, and then a line of [seconds, code, data] for each event.
import { Effect, Predicate, Schema, Struct } from "effect"
import { signalNumber } from "../../common/signals.ts"
import { cutOff, decoder, jsonIn, tooManyFrames } from "./decoding.ts"
import { type CaptureFileError, malformed } from "./files.ts"
import { type Capture, ceilings, type Frame, Outcome, rounded, Size } from "../../model/Capture.ts"
import { finalScreen } from "../replay.ts"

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
  const { exitCode, signal = "" } = raw ?? ending
  const number = signalNumber(signal)
  return exitCode ?? (number === undefined ? undefined : 128 + number)
}

/** The header's `custody` field, which players ignore, keeps what the format cannot: the ending, and truncation. */
export const formatCast = (capture: Capture, version: 2 | 3): string => {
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
    return JSON.stringify([seconds, ...event])
  }
  const lines = frames.map((frame) => line(frame.at, eventOf(frame)))
  const status = version === 3 ? exitStatusOf(capture) : undefined
  if (status !== undefined) lines.push(line(capture.durationMs, ["x", String(status)]))
  return `${[JSON.stringify(header), ...lines].join("\n")}\n`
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

const isSkipped = (line: string): boolean => /^\s*(?:#|\/\/|$)/.test(line)

/** An edit by hand may leave a comma just before or after the closing bracket. */
const valueOn = (line: string): unknown => jsonIn(line) ?? jsonIn(line.trimEnd().replace(/, ?([\]}]?)$/, "$1"))

/** Whether the first line is an asciicast's header. */
export const isCast = (text: string): boolean => {
  const [first = ""] = /^[ \t]*[^#/\s][^\r\n]*/m.exec(text) ?? []
  const header = valueOn(first)
  return Predicate.isObject(header) && (header.version === 2 || header.version === 3) && !("frames" in header)
}

/** About thirty years, which keeps every sum of times finite. */
const mostSeconds = 1e9

const isEvent = (value: unknown): value is readonly [number, string, unknown] =>
  Array.isArray(value) &&
  value.length >= 3 &&
  Predicate.isNumber(value[0]) &&
  value[0] >= 0 &&
  value[0] <= mostSeconds &&
  Predicate.isString(value[1])

/** Gives nothing for a code that is not a frame's. */
const frameOf = (
  at: number,
  [, code, data]: readonly [number, string, unknown],
  place: string,
  ours: boolean,
): Effect.Effect<Frame | undefined, CaptureFileError> => {
  if (!["o", "i", "r", "m"].includes(code)) return Effect.undefined
  if (!Predicate.isString(data)) return Effect.fail(malformed(place, "expected a string as the event's data"))
  if (code === "r") {
    const [, cols, rows] = /^(\d+)x(\d+)$/.exec(data) ?? []
    if (cols === undefined) return Effect.fail(malformed(place, 'expected a size such as "80x24"'))
    const size = decodeSize({ cols: Number(cols), rows: Number(rows) }, place)
    return Effect.map(size, (size) => ({ at, type: "resize", ...size }))
  }
  if (code !== "m") return Effect.succeed({ at, type: code === "o" ? "output" : "input", data })
  const isSignal = ours && data.startsWith(`${signalLabel}SIG`)
  return Effect.succeed(
    isSignal ? { at, type: "signal", signal: data.slice(signalLabel.length) } : { at, type: "marker", label: data },
  )
}

export const parseCast = Effect.fnUntraced(function* (text: string): Effect.fn.Return<Capture, CaptureFileError> {
  const lines = text.split(/\r\n?|\n/)
  const [first, last] = [lines.findIndex((line) => !isSkipped(line)), lines.findLastIndex((line) => !isSkipped(line))]
  if (last - first > 2 * ceilings.frames) return yield* tooManyFrames()
  const header = yield* decodeHeader(valueOn(lines[first] ?? ""), `line ${first + 1}`)
  const { custody } = header
  const frames: Array<Frame> = []
  let [at, isCut] = [0, false]
  let exitCode: number | undefined

  for (const [index, line] of lines.entries()) {
    if (index <= first || isSkipped(line)) continue
    const [event, place] = [valueOn(line), `line ${index + 1}`]
    isCut = event === undefined && index === last
    if (isCut) break
    if (!isEvent(event)) return yield* malformed(place, 'expected an event such as [1.5, "o", "text"]')
    at = rounded(header.version === 2 ? Math.max(at, event[0] * 1000) : at + event[0] * 1000)
    if (event[1] === "x" && /^-?\d{1,10}$/.test(String(event[2]))) exitCode = Number(event[2])
    const frame = yield* frameOf(at, event, place, custody !== undefined)
    if (frame !== undefined && frames.push(frame) > ceilings.frames) return yield* tooManyFrames()
  }

  const size = header.version === 2 ? { cols: header.width, rows: header.height } : header.term
  const outcome: Outcome = custody ?? {
    executable: header.command ?? "",
    args: [],
    startedAt: Math.min(Math.max(0, header.timestamp ?? 0), Number.MAX_SAFE_INTEGER) * 1000,
    durationMs: at,
    ...(exitCode === undefined ? { status: "running" } : { status: "exited", exitCode }),
    truncated: false,
    unreached: [],
    warnings: [],
  }
  return {
    version: 1,
    ...size,
    ...(isCut || frames.length < (custody?.frames ?? 0) ? cutOff(outcome, frames.length) : outcome),
    screen: yield* finalScreen({ ...size, frames }),
    frames,
  }
})
