// Looks for patterns in a growing log, across chunks.
import { Effect } from "effect"
import type { InvalidOptions } from "../../model/errors.ts"
import { firstCharacter } from "../text/boundaries.ts"
import { firstMatch, matchEach } from "../text/matching.ts"
import { inOneSlice } from "../text/pace.ts"
import { Renderer } from "../text/Renderer.ts"
import { textOf } from "../text/rows.ts"
import { withoutEscapes } from "../text/text.ts"
import { type Readable, readSlice, step } from "./reads.ts"

/** How far back a RegExp match can start. */
const regExpReach = 16 * 1024
/** With more than this many bytes still to look at, the job is held up, so that the log does not drop them first. */
const mostBehind = 1024 * 1024

export interface Found {
  readonly match: string
  readonly matchCursor: number
}

/** All that is known of the output up to a cursor. It never changes, so a look can be interrupted anywhere. */
interface Position {
  readonly cursor: number
  readonly renderer: Renderer
  /** The end of the text in the order of its writing, and of the settled text, where a match could still begin. */
  readonly written: string
  readonly settled: string
}

/** The texts in which a pattern is looked for after some more bytes. */
interface Views {
  readonly next: Position
  readonly written: string
  /** What is shown, and what was shown and then overwritten. They are left out while they are the same as `written`. */
  readonly rendered: ReadonlyArray<string>
}

export class Scanner {
  private position: Position
  private found: Found | undefined
  private readonly source: Readable
  private readonly patterns: ReadonlyArray<string | RegExp>
  private readonly reach: number
  private readonly setBehind: (behind: boolean) => void

  constructor(
    source: Readable,
    patterns: ReadonlyArray<string | RegExp>,
    cursor: number,
    setBehind: (behind: boolean) => void,
  ) {
    this.source = source
    this.patterns = patterns.map((pattern) => (typeof pattern === "string" ? pattern.replaceAll("\r", "") : pattern))
    this.reach = Math.max(...patterns.map((pattern) => (typeof pattern === "string" ? pattern.length : regExpReach)))
    this.position = this.startAt(cursor)
    this.setBehind = setBehind
  }

  /** Looks at all that is logged by now, and gives the match that ends first, if there is one. */
  get catchUp(): Effect.Effect<Found | undefined, InvalidOptions> {
    return Effect.gen({ self: this }, function* () {
      const end = this.source.log.size
      while (this.found === undefined && this.position.cursor < end) {
        const slice = yield* inOneSlice(this.source, () => this.nextSlice())
        if (slice === undefined) break
        const finds: Array<Found> = []
        for (const pattern of this.patterns) finds.push(...(yield* this.find(pattern, ...slice)))
        this.found = finds.sort((a, b) => a.matchCursor - b.matchCursor)[0]
        this.position = slice[2].next
        this.setBehind(this.source.log.size - this.position.cursor > mostBehind)
      }
      return this.found
    }).pipe(Effect.ensuring(Effect.sync(() => this.setBehind(false))))
  }

  private startAt(cursor: number): Position {
    const renderer = new Renderer(this.source.size, cursor > 0)
    renderer.takeOverwritten()
    return { cursor, renderer, written: "", settled: "" }
  }

  private nextSlice(): readonly [Position, Buffer, Views] | undefined {
    const run = readSlice(this.source, this.position.cursor, step)
    if (run.cursor === this.position.cursor) return undefined
    const from = run.dropped > 0 ? this.startAt(run.cursor - run.bytes.length) : this.position
    // If more follows, the slice ends with a line, so that `$` cannot match in the middle of one.
    const end = run.cursor < this.source.log.size ? run.bytes.lastIndexOf(0x0a) + 1 : 0
    const bytes = end > 0 ? run.bytes.subarray(0, end) : run.bytes
    return [from, bytes, this.viewsAfter(from, bytes)]
  }

  private viewsAfter(from: Position, bytes: Buffer): Views {
    const { log, mask, size } = this.source
    const [raw, renderer] = [bytes.toString(), from.renderer.copy()]
    if (size !== undefined) renderer.resize(size)
    renderer.write(raw)
    const isPlain = !renderer.hasDrawn && !raw.includes("\x1b") && !raw.includes("\r")
    const written = from.written + (isPlain ? raw : withoutEscapes(raw))
    const settled = from.settled + textOf(renderer.takeSettled())
    const cursor = from.cursor + bytes.length
    // While more is logged already, a RegExp keeps a whole step in view, however small the slices are.
    const kept = this.reach === regExpReach && cursor < log.size && written.length < step
    return {
      next: { cursor, renderer, written: kept ? written : this.endOf(written), settled: this.endOf(settled) },
      written: mask(written),
      rendered: renderer.hasDrawn
        ? [renderer.takeOverwritten(), settled + renderer.text].filter(Boolean).map(mask)
        : [],
    }
  }

  private endOf(text: string): string {
    if (text.length <= this.reach) return text
    const end = text.slice(-this.reach)
    // Starting at a line keeps `^` from matching in the middle of one.
    return this.reach === regExpReach ? end.slice(Math.max(0, end.indexOf("\n"))) : end
  }

  /** A match in the written text and one in the rendered text, each with the cursor at which it is complete. */
  private find(
    pattern: string | RegExp,
    from: Position,
    bytes: Buffer,
    views: Views,
  ): Effect.Effect<ReadonlyArray<Found>, InvalidOptions> {
    return Effect.gen({ self: this }, function* () {
      const finds: Array<Found> = []
      const written = yield* firstMatch(this.source, "text", pattern, [views.written])
      if (written !== undefined) {
        const length = yield* fewest(bytes, (start) =>
          inOneSlice(
            this.source,
            () => this.source.mask(from.written + withoutEscapes(start.toString())).length >= written.end,
          ),
        )
        finds.push({ match: written.text, matchCursor: from.cursor + length })
      }
      const rendered =
        views.rendered.length > 0 ? yield* firstMatch(this.source, "text", pattern, views.rendered) : undefined
      if (rendered !== undefined) {
        const length = yield* fewest(bytes, (start) =>
          inOneSlice(this.source, () => this.viewsAfter(from, start).rendered).pipe(
            Effect.flatMap((texts) => matchEach(this.source, "text", pattern, texts)),
            Effect.map((hits) => hits.some(([, start, end]) => end - start >= rendered.text.length)),
          ),
        )
        finds.push({ match: rendered.text, matchCursor: from.cursor + length })
      }
      return finds
    })
  }
}

/** The length of the shortest start of the bytes, in whole characters, that is enough. It is found by bisection. */
const fewest = Effect.fnUntraced(function* <E>(
  bytes: Buffer,
  isEnough: (start: Buffer) => Effect.Effect<boolean, E>,
): Effect.fn.Return<number, E> {
  let [low, high] = [0, bytes.length]
  while (low < high) {
    const middle = (low + high) >>> 1
    if (yield* isEnough(bytes.subarray(0, middle))) high = middle
    else low = middle + 1
  }
  return low + firstCharacter(bytes.subarray(low))
})
