// Parses the JSON of a recording, which may be hundreds of megabytes. A quick scan comes first. It refuses a text whose
// values would fill the memory, and finds places at which the list of frames can be cut, to be parsed in slices.
import { Effect, Predicate } from "effect"
import { attempt } from "../../common/attempt.ts"
import { inSlices, type Steps } from "../../common/steps.ts"
import { ceilings } from "../../model/Capture.ts"
import { CaptureFileError } from "./files.ts"

/** A text or a slice of about this length is parsed in one go. */
const sliceLength = 128 * 1024
/** Values are counted by their commas and brackets, of which an opening bracket takes the memory of several commas. */
const perBracket = 4
const most = { inList: 12 * ceilings.frames, elsewhere: ceilings.frames }

const [QUOTE, BACKSLASH, COMMA] = [0x22, 0x5c, 0x2c]
const [OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = [0x5b, 0x5d, 0x7b, 0x7d]

interface Outline {
  /** The name of the list of frames. */
  readonly name: string | undefined
  /** The offsets of that list's opening bracket, of some of its commas, and of its closing bracket. */
  readonly cuts: ReadonlyArray<number>
  readonly isBalanced: boolean
}

const endOfString = (text: string, start: number): number => {
  for (let end = text.indexOf('"', start + 1); end >= 0; end = text.indexOf('"', end + 1)) {
    let before = end - 1
    while (text.charCodeAt(before) === BACKSLASH) before--
    if ((end - before) % 2 === 1) return end
  }
  return text.length
}

/** Gives `undefined` if there are too many values. */
function* outlineOf(text: string): Steps<Outline | undefined> {
  const cuts: Array<number> = []
  const left = { ...most }
  let name: string | undefined
  let part: keyof typeof most = "elsewhere"
  let [depth, key] = [0, ""]
  for (let at = 0, pauseAt = sliceLength; at < text.length; at++) {
    const code = text.charCodeAt(at)
    if (code === QUOTE) {
      const start = at + 1
      at = endOfString(text, at)
      if (depth === 1) key = text.slice(start, at)
    } else if (code === COMMA) {
      if (--left[part] < 0) return undefined
      if (part === "inList" && depth === 2 && at - (cuts.at(-1) ?? 0) > sliceLength) cuts.push(at)
    } else if (code === OPEN_LIST || code === OPEN_OBJECT) {
      if ((left[part] -= perBracket) < 0) return undefined
      if (++depth === 2 && code === OPEN_LIST && name === undefined && (key === "frames" || key === "stdout")) {
        name = key
        part = "inList"
        cuts.push(at)
      }
    } else if ((code === CLOSE_LIST || code === CLOSE_OBJECT) && --depth === 1 && part === "inList") {
      part = "elsewhere"
      cuts.push(at)
    }
    if (at < pauseAt) continue
    pauseAt = at + sliceLength
    yield
  }
  return { name, cuts, isBalanced: depth === 0 }
}

function* parsed(text: string, { name, cuts, isBalanced }: Outline): Steps<unknown> {
  if (!isBalanced) return undefined
  const [first, last] = [cuts[0], cuts.at(-1)]
  if (name === undefined || first === undefined) return smallJsonIn(text)
  const rest = smallJsonIn(text.slice(0, first + 1) + text.slice(last))
  if (!Predicate.isObject(rest)) return undefined
  const list: Array<unknown> = []
  for (const [index, end] of cuts.slice(1).entries()) {
    const items = smallJsonIn(`[${text.slice((cuts[index] ?? 0) + 1, end)}]`)
    if (!Array.isArray(items)) return undefined
    for (const item of items) list.push(item)
    yield
  }
  return { ...rest, [name]: list }
}

const smallJsonIn = (text: string): unknown => attempt((): unknown => JSON.parse(text))

const tooManyValues = (): CaptureFileError =>
  new CaptureFileError({
    reason: "TooLarge",
    message: `The recording holds more values than the ceiling of ${ceilings.frames} frames would need.`,
  })

/** Gives `undefined` for what is not JSON. */
export const jsonIn = (text: string): Effect.Effect<unknown, CaptureFileError> =>
  text.length <= sliceLength
    ? Effect.succeed(smallJsonIn(text))
    : Effect.flatMap(
        inSlices(() => outlineOf(text)),
        (outline) => (outline === undefined ? Effect.fail(tooManyValues()) : inSlices(() => parsed(text, outline))),
      )
