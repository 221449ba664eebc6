import { Effect } from "effect"
import { firstCharacter } from "../text/boundaries.ts"
import { matchEnd, type Readable, readRun, step } from "./reads.ts"
import { withoutEscapes } from "../text/text.ts"

/** How far back a RegExp match can start. */
const regExpReach = 16 * 1024

/** Looks for a pattern in a growing log, across chunks and with escapes ignored. */
export class Scanner {
  /** All before it has been looked at. */
  cursor: number
  private readonly source: Readable
  private readonly pattern: string | RegExp
  /** The end of what has been looked at, where a match could still begin. */
  private recent = ""
  private found: number | undefined

  constructor(source: Readable, pattern: string | RegExp, cursor: number) {
    this.source = source
    this.pattern = typeof pattern === "string" ? pattern.replaceAll("\r", "") : pattern
    this.cursor = cursor
  }

  /** Looks at all that is logged by now, and gives the cursor after the first match, if there is one. */
  get catchUp(): Effect.Effect<number | undefined> {
    return Effect.gen({ self: this }, function* () {
      const end = this.source.log.size
      while (this.found === undefined && this.advance() && this.cursor < end) yield* Effect.yieldNow
      return this.found
    })
  }

  private advance(): boolean {
    const { dropped, bytes, cursor } = readRun(this.source, this.cursor, step)
    if (cursor === this.cursor) return false
    const before = dropped > 0 ? "" : this.recent
    const text = before + withoutEscapes(bytes.toString())
    const end = matchEnd(this.pattern, text)
    if (end >= 0) this.found = cursor - bytes.length + bytesFor(bytes, end - before.length)
    this.cursor = cursor
    this.recent = text.slice(-(typeof this.pattern === "string" ? this.pattern.length : regExpReach))
    // Starting at a line keeps `^` from matching in the middle of one.
    if (typeof this.pattern !== "string" && text.length > regExpReach) {
      this.recent = this.recent.slice(Math.max(0, this.recent.indexOf("\n")))
    }
    return true
  }
}

/** The fewest whole characters of `bytes` that give this much text, by bisection. */
const bytesFor = (bytes: Buffer, length: number): number => {
  let [low, high] = [0, bytes.length]
  while (low < high) {
    const middle = (low + high) >>> 1
    if (withoutEscapes(bytes.toString("utf8", 0, middle)).length >= length) high = middle
    else low = middle + 1
  }
  return low + firstCharacter(bytes.subarray(low))
}
