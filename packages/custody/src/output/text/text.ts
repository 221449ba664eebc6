// Output as text for people and models.
import { firstCharacter, wholeCharacters } from "./boundaries.ts"

// The control strings include `ESC k`, with which programs set the title of a window of GNU screen or tmux.
// An unterminated control string ends with its line, so that one stray escape cannot hide the rest of a log.
export const escapes = /\x1b(?:\[[0-?]*[ -/]*[@-~]?|[\]PX^_k][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~]?)/g
export const colours = /\x1b\[[\d;:]*m/g
/** Vertical tab, form feed, index and next line, which all move down a row as a line feed does. */
const otherLineEnds = /[\v\f\x84\x85]/g
const controls = /[\x00-\x08\x0d-\x1f\x7f-\x9f]+/g
/** A loop over one range of characters is more than twice as fast as a search for the controls. */
const plainRuns = /[ -~]*(?:[\t\n\xa0-\uffff]+[ -~]*)*/y

/** Whether a slice of text has no control characters but tabs and newlines. */
export const isPlain = (text: string): boolean => {
  plainRuns.lastIndex = 0
  return plainRuns.test(text) && plainRuns.lastIndex === text.length
}

/** The text in the order in which it was written, with escapes and control characters left out instead of applied. */
export const withoutEscapes = (raw: string): string =>
  isPlain(raw) ? raw : raw.replace(escapes, "").replace(otherLineEnds, "\n").replace(controls, "")

/** A colour code overrides all that the same code did earlier. So these have the effect of the whole list. */
export const lastOfEach = (codes: ReadonlyArray<string>): Array<string> => [...new Set(codes.toReversed())].reverse()

/** The line that stands where bytes are missing. */
export const gapMarker = (bytes: number): string => `\n[... ${bytes} bytes omitted ...]\n`

/** Room for a gap marker with any count. */
export const markerRoom: number = gapMarker(Number.MAX_SAFE_INTEGER).length

/** A cut moves to a line's end if one is this near. */
const nearby = 256

const startOf = (bytes: Buffer, size: number): Buffer => {
  const cut = bytes.subarray(0, size)
  const newline = cut.lastIndexOf(0x0a)
  return cut.subarray(0, newline > 0 && cut.length - newline <= nearby ? newline : wholeCharacters(cut))
}

const endOf = (bytes: Buffer, size: number): Buffer => {
  const cut = bytes.subarray(Math.max(0, bytes.length - size))
  const newline = cut.subarray(0, Math.min(nearby, cut.length - 1)).indexOf(0x0a)
  return cut.subarray(newline >= 0 ? newline + 1 : firstCharacter(cut))
}

export interface Excerpt {
  readonly text: string
  readonly omittedBytes: number
}

/** The two ends of some output, and the number of bytes between them. */
export interface HeadAndTail {
  readonly head: Buffer
  readonly gap: number
  readonly tail: Buffer
}

/** At most `limit` bytes of cleaned text: all of it, or else its head and tail around a count of the rest. */
export const excerpt = (ends: HeadAndTail, limit: number, clean: (raw: string) => string): Excerpt => {
  const cleaned = (raw: Buffer): Buffer => Buffer.from(clean(raw.toString()))
  const room = limit - markerRoom
  const join = (head: Buffer, tail: Buffer, available: number): Excerpt => {
    const start = startOf(head, Math.floor(room / 2))
    const end = endOf(tail, room - start.length)
    const omittedBytes = available - start.length - end.length
    return { text: start.toString() + gapMarker(omittedBytes) + end.toString(), omittedBytes }
  }
  if (ends.gap === 0) {
    const text = clean((ends.tail.length === 0 ? ends.head : Buffer.concat([ends.head, ends.tail])).toString())
    if (Buffer.byteLength(text) <= limit) return { text, omittedBytes: 0 }
    const whole = Buffer.from(text)
    return join(whole, whole, whole.length)
  }
  const [headEnd, tailStart] = [wholeCharacters(ends.head), firstCharacter(ends.tail)]
  const [head, tail] = [cleaned(ends.head.subarray(0, headEnd)), cleaned(ends.tail.subarray(tailStart))]
  return join(head, tail, head.length + (ends.head.length - headEnd) + ends.gap + tailStart + tail.length)
}
