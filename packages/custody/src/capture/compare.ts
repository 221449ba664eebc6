// Whether two captures show the same behaviour. When things happened, and how output was cut into frames, do not count.
import { Effect } from "../effect.ts"
import { describeEnding } from "../model/Result.ts"
import { noBytes } from "../output/buffers.ts"
import { firstCharacter } from "../output/text/boundaries.ts"
import type { Screen } from "../model/Screen.ts"
import { bytesOf, type Capture, type DataFrame, dataFrame, type Frame, type Recording } from "../model/Capture.ts"
import { finalScreen, isTooSlowToReplay } from "./replay.ts"

/** The result of comparing two captures. */
export type Comparison =
  | { readonly equal: true }
  | {
      readonly equal: false
      /** The first of these that applies. */
      readonly reason: "truncated" | "size" | "output" | "input" | "events" | "ending"
      /** For people. Lines of the first capture start with "-", and those of the second with "+". */
      readonly report: string
    }

type Difference = Extract<Comparison, { readonly equal: false }>

const difference = (reason: Difference["reason"], ...lines: ReadonlyArray<string>): Difference => ({
  equal: false,
  reason,
  report: lines.join("\n"),
})

/** Safe to print: no escape of the program's reaches the reader's terminal. */
const quoted = (text: string): string =>
  JSON.stringify(text).replace(/[\x7f-\x9f]/g, (character) => `\\u00${character.charCodeAt(0).toString(16)}`)

const streamOf = ({ frames }: Capture, type: DataFrame["type"]): Buffer =>
  Buffer.concat(frames.flatMap((frame) => (frame.type === type ? bytesOf(frame) : [])))

const firstMismatch = <A>(a: ArrayLike<A>, b: ArrayLike<A>): number => {
  let index = 0
  while (index < a.length && a[index] === b[index]) index++
  return index
}

type Mismatch = readonly [first: Buffer, second: Buffer, offset: number]

/** Both streams and the offset at which they first differ, if they do. */
const mismatchOf = (a: Capture, b: Capture, type: DataFrame["type"]): Mismatch | undefined => {
  const [first, second] = [streamOf(a, type), streamOf(b, type)]
  return first.equals(second) ? undefined : [first, second, firstMismatch(first, second)]
}

/** How many bytes a report shows on each side of the first difference. */
const before = 24
const after = 40

const excerpt = (bytes: Buffer, offset: number): string => {
  const part = bytes.subarray(Math.max(0, offset - before), offset + after)
  const text = quoted(part.toString("utf8", firstCharacter(part)))
  if (offset >= bytes.length) return `${text} and no more`
  return text.includes("\uFFFD") ? `${text} (that byte is 0x${bytes.toString("hex", offset, offset + 1)})` : text
}

const bytesReport = (name: string, a: Buffer, b: Buffer, offset: number): ReadonlyArray<string> => [
  `The ${name} differs after ${offset} bytes:`,
  `- ${excerpt(a, offset)}`,
  `+ ${excerpt(b, offset)}`,
]

/** The recording until the end of the line of output that holds this offset, or of a long stretch without lines. */
const throughLine = (capture: Capture, output: Buffer, offset: number): Recording => {
  const rest = output.subarray(offset, offset + 4096)
  let left = offset + (rest.includes(0x0a) ? rest.indexOf(0x0a) : rest.length)
  const frames: Array<Frame> = []
  for (const frame of capture.frames) {
    if (left <= 0) break
    const bytes = frame.type === "output" ? bytesOf(frame) : noBytes
    frames.push(bytes.length <= left ? frame : dataFrame(frame.at, "output", bytes.subarray(0, left)))
    left -= bytes.length
  }
  return { ...capture, frames }
}

const contextRows = 3

/** Rows are compared by their place, as on a screen. Those far from any difference are left out. */
const screenDiff = (a: Screen, b: Screen): ReadonlyArray<string> => {
  const [first, second] = [a.text.split("\n"), b.text.split("\n")]
  const rows = Array.from({ length: Math.max(first.length, second.length) }, (_, row) => row)
  const differs = (row: number): boolean => (first[row] ?? "") !== (second[row] ?? "")
  const line = (sign: string, row: number, text = ""): string =>
    `${sign} ${String(row + 1).padStart(3)} | ${text}`.trimEnd()
  return rows
    .filter((row) => rows.slice(Math.max(0, row - contextRows), row + contextRows + 1).some(differs))
    .flatMap((row) =>
      differs(row) ? [line("-", row, first[row]), line("+", row, second[row])] : [line(" ", row, first[row])],
    )
}

const outputDifference = Effect.fnUntraced(function* (
  a: Capture,
  b: Capture,
): Effect.fn.Return<Difference | undefined> {
  const mismatch = mismatchOf(a, b, "output")
  if (mismatch === undefined) return undefined
  const [first, second, offset] = mismatch
  const bytes = bytesReport("output", first, second, offset)
  if (isTooSlowToReplay(a) || isTooSlowToReplay(b)) {
    return difference("output", ...bytes, "The screens are left out, since they would take too long to replay.")
  }
  const there = screenDiff(
    yield* finalScreen(throughLine(a, first, offset)),
    yield* finalScreen(throughLine(b, second, offset)),
  )
  const rows = there.length > 0 ? there : screenDiff(yield* finalScreen(a), yield* finalScreen(b))
  const title = there.length > 0 ? "The screens at that point:" : "The last screens:"
  const screens = rows.length > 0 ? [title, ...rows] : ["The text on the screens is the same."]
  return difference("output", ...bytes, ...screens)
})

const inputDifference = (a: Capture, b: Capture): Difference | undefined => {
  const mismatch = mismatchOf(a, b, "input")
  return mismatch && difference("input", ...bytesReport("input", ...mismatch))
}

const eventsOf = ({ frames }: Capture): ReadonlyArray<string> =>
  frames.flatMap((frame) => {
    if (frame.type === "resize") return `resize to ${frame.cols}x${frame.rows}`
    if (frame.type === "signal") return `signal ${quoted(frame.signal)}`
    return frame.type === "marker" ? `marker ${quoted(frame.label)}` : []
  })

const differenceIfAny = (reason: Difference["reason"], title: string, a = "none", b = "none"): Difference | undefined =>
  a === b ? undefined : difference(reason, title, `- ${a}`, `+ ${b}`)

const truncationOf = ({ truncated, limit }: Capture, which: string): ReadonlyArray<string> =>
  truncated || limit !== undefined
    ? [`The ${which} capture is truncated${limit ? ` by its ${limit} limit` : ""}, and so equals no other.`]
    : []

/** `describeEnding` leaves out what the system reported of a stopped job, which differs from run to run. */
const endingOf = (capture: Capture): string =>
  capture.status === "running" ? "is not recorded as ended" : quoted(describeEnding(capture)).slice(1, -1)

export const compare = Effect.fnUntraced(function* (a: Capture, b: Capture): Effect.fn.Return<Comparison> {
  const [first, second] = [eventsOf(a), eventsOf(b)]
  const event = firstMismatch(first, second)
  const found =
    differenceIfAny("size", "The terminals differ in size:", `${a.cols}x${a.rows}`, `${b.cols}x${b.rows}`) ??
    (yield* outputDifference(a, b)) ??
    inputDifference(a, b) ??
    differenceIfAny("events", "The resizes, signals and markers differ:", first[event], second[event]) ??
    differenceIfAny("ending", "The programs end differently:", endingOf(a), endingOf(b))
  const truncation = [...truncationOf(a, "first"), ...truncationOf(b, "second")]
  if (truncation.length > 0) return difference("truncated", ...truncation, ...(found ? [found.report] : []))
  return found ?? { equal: true }
})
