// Parses the JSON of a recording, which may be hundreds of megabytes. A quick scan comes first. It refuses a text whose
// values would fill the memory, and cuts the list of frames into batches, to be parsed in slices.
import { Effect, Predicate } from "effect"
import { attempt } from "../../model/attempt.ts"
import { inOneSlice, inSlices, type Steps } from "../../model/steps.ts"
import { ceilings } from "../../model/Capture.ts"
import { CaptureFileError } from "./files.ts"
import { lengthOf, pieceLength, type Pieces } from "./pieces.ts"

/** Values are counted by their commas and brackets, of which an opening bracket takes the memory of several commas. */
const perBracket = 4
const most = { inList: 12 * ceilings.frames, elsewhere: ceilings.frames }

const [QUOTE, BACKSLASH, COMMA] = [0x22, 0x5c, 0x2c]
const [OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = [0x5b, 0x5d, 0x7b, 0x7d]

interface Outline {
  /** The name of the list of frames. */
  readonly name: string | undefined
  /** The text within that list's brackets, cut at some of its commas. */
  readonly batches: ReadonlyArray<string>
  /** All other text. */
  readonly rest: string
  readonly isBalanced: boolean
}

/** Gives `undefined` if there are too many values. */
function* outlineOf(text: Pieces): Steps<Outline | undefined> {
  const batches: Array<string> = []
  const left = { ...most }
  const taken = { inList: "", elsewhere: "" }
  let name: string | undefined
  let part: keyof typeof most = "elsewhere"
  let [depth, key, inString, isEscaped] = [0, "", false, false]
  const endBatch = (end: string): void => {
    batches.push(taken.inList + end)
    taken.inList = ""
  }
  /** Says whether there is still room for values. */
  const scan = (piece: string): boolean => {
    let from = 0
    for (let at = 0; at < piece.length; at++) {
      const code = piece.charCodeAt(at)
      if (inString) {
        inString = isEscaped || code !== QUOTE
        isEscaped = !isEscaped && code === BACKSLASH
        if (inString && depth === 1 && key.length <= "frames".length) key += piece.charAt(at)
      } else if (code === QUOTE) {
        inString = true
        key = ""
      } else if (code === COMMA) {
        if (--left[part] < 0) return false
        if (part !== "inList" || depth !== 2 || taken.inList.length + at - from < pieceLength) continue
        endBatch(piece.slice(from, at))
        from = at + 1
      } else if (code === OPEN_LIST || code === OPEN_OBJECT) {
        if ((left[part] -= perBracket) < 0) return false
        if (++depth === 2 && code === OPEN_LIST && name === undefined && (key === "frames" || key === "stdout")) {
          name = key
          part = "inList"
          taken.elsewhere += piece.slice(from, (from = at + 1))
        }
      } else if ((code === CLOSE_LIST || code === CLOSE_OBJECT) && --depth === 1 && part === "inList") {
        part = "elsewhere"
        endBatch(piece.slice(from, (from = at)))
      }
    }
    taken[part] += piece.slice(from)
    return true
  }
  for (const piece of text) {
    if (!scan(piece)) return undefined
    yield
  }
  return { name, batches, rest: taken.elsewhere, isBalanced: depth === 0 }
}

function* parsed({ name, batches, rest, isBalanced }: Outline): Steps<unknown> {
  const value = isBalanced ? smallJsonIn(rest) : undefined
  if (name === undefined) return value
  if (!Predicate.isObject(value)) return undefined
  const list: Array<unknown> = []
  for (const batch of batches) {
    const items = smallJsonIn(`[${batch}]`)
    if (!Array.isArray(items)) return undefined
    for (const item of items) list.push(item)
    yield
  }
  return { ...value, [name]: list }
}

const smallJsonIn = (text: string): unknown => attempt((): unknown => JSON.parse(text))

const tooManyValues = (): CaptureFileError =>
  new CaptureFileError({
    reason: "TooLarge",
    message: `The recording holds more values than the ceiling of ${ceilings.frames} frames would need.`,
  })

/** Gives `undefined` for what is not JSON. */
export const jsonIn = (text: Pieces): Effect.Effect<unknown, CaptureFileError> =>
  lengthOf(text) <= 2 * pieceLength
    ? inOneSlice(() => smallJsonIn(text.join("")))
    : Effect.flatMap(
        inSlices(() => outlineOf(text)),
        (outline) => (outline === undefined ? Effect.fail(tooManyValues()) : inSlices(() => parsed(outline))),
      )
