// Looks for patterns in a growing log, across chunks.
import { Effect } from "../../effect.ts"
import type { InvalidOptions } from "../../model/errors.ts"
import { firstCharacter } from "../text/boundaries.ts"
import { firstMatch, matchEach } from "../text/matching.ts"
import { yieldIfBusy } from "../../model/yieldIfBusy.ts"
import type { Renderer } from "../text/Renderer.ts"
import { textOf } from "../text/rows.ts"
import { withoutEscapes } from "../text/text.ts"
import { type LogSource, readSlice, readBytes, rendererAt } from "./reads.ts"

/** How far back a RegExp match can start. */
const regExpReach = 16 * 1024
/** All strings up to this length look equally far back, so that their waits can share rendered slices. */
const leastReach = 256
/** The job is paused while more than this many bytes are unscanned, so that the log does not drop them first. */
const mostBehind = 1024 * 1024

export interface TextMatch {
  readonly match: string
  readonly matchCursor: number
}

/** The state of a scan at one cursor. It is immutable, so a scan can be interrupted anywhere. */
interface Position {
  readonly cursor: number
  readonly renderer: Renderer
  /** The end of the text in which a match could still begin: once in the order of writing, and once as rendered. */
  readonly written: string
  readonly settled: string
}

/** The texts to search after one more slice of bytes. They are not masked yet. */
interface Views {
  readonly next: Position
  readonly written: string
  /**
   * The lines that were overwritten, and the text as it is shown. This is empty while it would only repeat `written`.
   */
  readonly rendered: ReadonlyArray<string>
}

type RenderedSlice = readonly [from: Position, bytes: Buffer, views: Views]

/**
 * Waits that begin together share a position and advance in step, so that each slice is rendered once for all of them.
 */
let lastStart: { readonly source: WeakRef<LogSource>; readonly reach: number; readonly position: Position } | undefined
/** The slices that were rendered last, each with the position before it and the size that the log had then. */
const recent: Array<{ readonly position: Position; readonly slice: RenderedSlice; readonly size: number }> = []
const mostRecent = 4

export class Scanner {
  private position: Position
  private found: TextMatch | undefined
  private readonly source: LogSource
  private readonly patterns: ReadonlyArray<string | RegExp>
  private readonly reach: number
  private readonly setBehind: (behind: boolean) => void

  constructor(
    source: LogSource,
    patterns: ReadonlyArray<string | RegExp>,
    cursor: number,
    setBehind: (behind: boolean) => void,
  ) {
    this.source = source
    this.patterns = patterns.map((pattern) => (typeof pattern === "string" ? pattern.replaceAll("\r", "") : pattern))
    this.reach = Math.max(
      leastReach,
      ...patterns.map((pattern) => (typeof pattern === "string" ? pattern.length : regExpReach)),
    )
    const isSameStart =
      lastStart?.source.deref() === source && lastStart.reach === this.reach && lastStart.position.cursor === cursor
    if (lastStart === undefined || !isSameStart)
      lastStart = { source: new WeakRef(source), reach: this.reach, position: this.startAt(cursor) }
    this.position = lastStart.position
    this.setBehind = setBehind
  }

  /** Scans all that is logged by now, and returns the match that ends first, if there is one. */
  get catchUp(): Effect.Effect<TextMatch | undefined, InvalidOptions> {
    return Effect.gen({ self: this }, function* () {
      const end = this.source.log.size
      while (this.found === undefined && this.position.cursor < end) {
        yield* yieldIfBusy
        const slice = this.nextSlice()
        if (slice === undefined) break
        const matches: Array<TextMatch> = []
        for (const pattern of this.patterns) matches.push(...(yield* this.find(pattern, ...slice)))
        this.found = matches.sort((a, b) => a.matchCursor - b.matchCursor)[0]
        this.position = slice[2].next
        this.setBehind(this.source.log.size - this.position.cursor > mostBehind)
      }
      return this.found
    }).pipe(Effect.ensuring(Effect.sync(() => this.setBehind(false))))
  }

  private startAt(cursor: number): Position {
    const renderer = rendererAt(this.source, cursor)
    renderer.takeOverwritten()
    return { cursor, renderer, written: "", settled: "" }
  }

  private nextSlice(): RenderedSlice | undefined {
    const { position, source } = this
    const known = recent.findLast((entry) => entry.position === position)
    // A slice that ended with the log may end in the middle of a line that is whole by now.
    if (known !== undefined && (known.size === source.log.size || known.size > position.cursor + readBytes))
      return known.slice
    const slice = this.renderSlice()
    if (slice !== undefined && recent.push({ position, slice, size: source.log.size }) > mostRecent) recent.shift()
    return slice
  }

  private renderSlice(): RenderedSlice | undefined {
    const range = readSlice(this.source, this.position.cursor, readBytes)
    if (range.cursor === this.position.cursor) return undefined
    const from = range.dropped > 0 ? this.startAt(range.cursor - range.bytes.length) : this.position
    // If more follows, the slice ends with a line, so that `$` cannot match in the middle of one.
    const end = range.cursor < this.source.log.size ? range.bytes.lastIndexOf(0x0a) + 1 : 0
    const bytes = end > 0 ? range.bytes.subarray(0, end) : range.bytes
    return [from, bytes, this.viewsAfter(from, bytes)]
  }

  private viewsAfter(from: Position, bytes: Buffer): Views {
    const { log, size } = this.source
    const raw = bytes.toString()
    const renderer = from.renderer.copy()
    if (size !== undefined) renderer.resize(size)
    const written = from.written + (renderer.write(raw) ?? withoutEscapes(raw))
    const added = textOf(renderer.takeSettled())
    const settled = from.settled + added
    const cursor = from.cursor + bytes.length
    // While more is logged already, a RegExp keeps `readBytes` of text in view, however small the slices are.
    const kept = this.reach === regExpReach && cursor < log.size && written.length < readBytes
    return {
      next: {
        cursor,
        renderer,
        written: kept ? written : this.endOf(written),
        settled: this.endOf(added.length > this.reach ? added : settled),
      },
      written,
      rendered: renderer.hasDrawn ? [renderer.takeOverwritten(), settled + renderer.text].filter(Boolean) : [],
    }
  }

  private endOf(text: string): string {
    if (text.length <= this.reach) return text
    const end = text.slice(-this.reach)
    // Starting at a line keeps `^` from matching in the middle of one.
    return this.reach === regExpReach ? end.slice(Math.max(0, end.indexOf("\n"))) : end
  }

  /**
   * Finds a match in the written text and one in the rendered text, each with the cursor at which it is complete. This
   * is a method because V8 keeps a generator closure, and all the text that it sees, until a full collection.
   */
  private *find(
    pattern: string | RegExp,
    from: Position,
    bytes: Buffer,
    views: Views,
  ): Effect.fn.Return<ReadonlyArray<TextMatch>, InvalidOptions> {
    const matches: Array<TextMatch> = []
    const written = yield* firstMatch("text", pattern, [this.source.mask(views.written)])
    if (written !== undefined) {
      const length = yield* shortestPrefix(bytes, (start) =>
        Effect.sync(() => this.source.mask(from.written + withoutEscapes(start.toString())).length >= written.end),
      )
      matches.push({ match: written.text, matchCursor: from.cursor + length })
    }
    const rendered =
      views.rendered.length > 0 ? yield* firstMatch("text", pattern, views.rendered.map(this.source.mask)) : undefined
    if (rendered !== undefined) {
      const length = yield* shortestPrefix(bytes, (start) =>
        Effect.sync(() => this.viewsAfter(from, start).rendered.map(this.source.mask)).pipe(
          Effect.flatMap((texts) => matchEach("text", pattern, texts)),
          Effect.map((hits) => hits.some(([, start, end]) => end - start >= rendered.text.length)),
        ),
      )
      matches.push({ match: rendered.text, matchCursor: from.cursor + length })
    }
    return matches
  }
}

/** Finds by bisection the length of the shortest prefix of whole characters that is enough. */
const shortestPrefix = Effect.fnUntraced(function* <E>(
  bytes: Buffer,
  isEnough: (start: Buffer) => Effect.Effect<boolean, E>,
): Effect.fn.Return<number, E> {
  let [low, high] = [0, bytes.length]
  while (low < high) {
    yield* yieldIfBusy
    const middle = (low + high) >>> 1
    if (yield* isEnough(bytes.subarray(0, middle))) high = middle
    else low = middle + 1
  }
  return low + firstCharacter(bytes.subarray(low))
})
