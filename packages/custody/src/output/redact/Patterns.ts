// An index of the forms of secrets. Adding one costs only its own length, however many there are already.
import { Effect } from "../../effect.ts"
import { yieldIfBusy } from "../../model/yieldIfBusy.ts"
import { type SecretForm, type FormLayout, secretForms } from "./secretForms.ts"
import { overlap, Trie, widestMatch } from "./Trie.ts"

export type Span = readonly [start: number, end: number]

/**
 * A longer form is indexed as overlapping patterns of this length, whose masks merge into one. That bounds both the cost
 * of a comparison and the output that is held back.
 */
const longestPattern = 1024
/** A few patterns below this length are searched one by one, since they would leave the others nothing to skip. */
const shortestIndexed = 8
const mostUnindexed = 8
/** One bit of a number stands for each position in the window. */
const widestWindow = 32

const pairOf = (first: number, second: number): number => ((first & 0x7f) << 7) | (second & 0x7f)

/** For each pair of bytes, the positions in a pattern at which it can end. A line break can come anywhere. */
const newPositions = (): Int32Array => {
  const positions = new Int32Array(1 << 14)
  for (let byte = 0; byte < 0x80; byte++) {
    for (const lineEnd of [0x0a, 0x0d]) positions[pairOf(byte, lineEnd)] = positions[pairOf(lineEnd, byte)] = -1
  }
  return positions
}

/**
 * The next start at which a pattern may lie, or -1. As in Wu and Manber's search, the last two bytes of a window tell how
 * far it can move. Where it cannot, its first two mostly rule it out.
 */
const candidateFrom = (bytes: Buffer, start: number, positions: Int32Array, last: number): number => {
  const { length } = bytes
  if (last === 0) return start < length ? start : -1
  for (let at = start + last; at < length;) {
    const skip = Math.clz32(((positions[pairOf(bytes[at - 1] ?? 0, bytes[at] ?? 0)] ?? 0) | 1) << (31 - last))
    if (skip > 0) at += skip
    else if ((positions[pairOf(bytes[at - last] ?? 0, bytes[at - last + 1] ?? 0)] ?? 0) & 0b10) return at - last
    else at++
  }
  return -1
}

export class Patterns {
  /** The most bytes that one match can span, with its line breaks. */
  longest = 0
  private readonly byLayout = new Map<FormLayout, Trie>()
  private readonly tries: Array<Trie> = []
  private readonly unindexed: Array<Buffer> = []
  private readonly positions = newPositions()
  private window = widestWindow

  add({ text, layout }: SecretForm): void {
    const bytes = Buffer.from(text)
    const lastStart = Math.max(0, bytes.length - longestPattern)
    for (let next = 0, start = -1; start < lastStart; next += longestPattern - overlap) {
      start = Math.min(next, lastStart)
      // A match begins with a word, since the blanks before it could be any.
      const from = layout === "words" && bytes[start] === 0x20 ? start + 1 : start
      const pattern = bytes.toString("latin1", from, from + longestPattern)
      const trie = this.trieFor(typeof layout === "number" ? (layout + start) % 4 : layout)
      if (trie.add(pattern, start === 0)) this.index(pattern, layout)
    }
  }

  /** Adds every form of the secrets. A large secret takes a while, so this yields between two forms. */
  addSecrets(secrets: ReadonlyArray<string>): Effect.Effect<void> {
    return Effect.gen({ self: this }, function* () {
      for (const secret of secrets) {
        for (const form of secretForms(secret)) {
          yield* yieldIfBusy
          this.add(form)
        }
      }
    })
  }

  /** Adds spans that cover every occurrence. */
  find(bytes: Buffer, found: Array<Span>): void {
    for (let start = 0; (start = candidateFrom(bytes, start, this.positions, this.window - 1)) >= 0;) {
      start = this.findFrom(bytes, start, found)
    }
    for (const pattern of this.unindexed) {
      for (let at = bytes.indexOf(pattern); at >= 0; at = bytes.indexOf(pattern, at + 1)) {
        found.push([at, at + pattern.length])
      }
    }
  }

  /** Where the longest ending that could still grow into a secret starts; the length if there is none. */
  unfinishedFrom(bytes: Buffer): number {
    const { length } = bytes
    for (let start = Math.max(0, length - this.longest + 1); start < length; start++) {
      const mayBegin =
        start === length - 1 || (this.positions[pairOf(bytes[start] ?? 0, bytes[start + 1] ?? 0)] ?? 0) & 0b10
      if (mayBegin && this.match(bytes, start, true) === Infinity) return start
    }
    return length
  }

  /** Notes a match that starts here, and gives the next start to try. */
  private findFrom(bytes: Buffer, start: number, found: Array<Span>): number {
    const end = this.match(bytes, start, false)
    if (end > 0) found.push([start, end])
    if (end - start < longestPattern) return start + 1
    // A secret that repeats itself matches at every byte. The last full match inside this one covers all between them.
    let next = end - 1
    while (next > start + 1 && this.match(bytes, next, false) - next < longestPattern) next--
    return next
  }

  private match(bytes: Buffer, start: number, orUnfinished: boolean): number {
    let end = 0
    for (const trie of this.tries) end = Math.max(end, trie.match(bytes, start, orUnfinished))
    return end
  }

  private trieFor(layout: FormLayout): Trie {
    const known = this.byLayout.get(layout)
    if (known !== undefined) return known
    const trie = new Trie(layout)
    this.byLayout.set(layout, trie)
    this.tries.push(trie)
    return trie
  }

  private index(pattern: string, layout: FormLayout): void {
    const { length } = pattern
    this.longest = Math.max(this.longest, widestMatch(length, layout))
    // `unfinishedFrom` needs the first pair of every pattern, including one that is searched by itself.
    this.allow(pattern, 1, 0b10)
    if (length < shortestIndexed && layout !== "words" && this.unindexed.length < mostUnindexed) {
      this.unindexed.push(Buffer.from(pattern, "latin1"))
      return
    }
    this.window = Math.min(this.window, length)
    const gap = layout === "words" ? pattern.indexOf(" ") : -1
    for (let end = 1; end < this.window; end++) {
      // A line break before the pair moves it on by one or two, and a run of blanks by any number.
      const shifts = typeof layout === "number" ? 0b111 : gap >= 0 && end > gap ? -1 : 1
      this.allow(pattern, end, shifts << end)
      if (gap >= 0) this.allow(pattern.slice(end - 1, end + 1).replace(" ", "\t"), 1, shifts << end)
    }
    for (const blanks of gap < 0 || gap >= this.window ? [] : ["  ", " \t", "\t ", "\t\t"])
      this.allow(blanks, 1, -2 << gap)
  }

  /** Notes the positions at which the pair of characters that ends at this index can end. */
  private allow(text: string, end: number, positions: number): void {
    const pair = pairOf(text.charCodeAt(end - 1), text.charCodeAt(end))
    this.positions[pair] = (this.positions[pair] ?? 0) | positions
  }
}
