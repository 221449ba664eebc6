// One job's output, addressed by cursor. Over its cap it keeps the head and the newest tail.
import { errnoOf } from "../../common/errno.ts"
import { FileSegment, MemorySegment, type Segment } from "./segments.ts"
import { gapMarker, markerRoom } from "../text/text.ts"

/** What a log needs of the folder that it shares with others. */
export interface Place {
  /** Gives the path of the log's file, and throws if the folder is unusable. */
  readonly path: () => string
  /** Called when the log has taken this many more bytes of disk, or given some back. */
  readonly charge: (bytes: number) => void
  /** How much a running log can count on, however many others run. */
  readonly share: () => number
  readonly onClose: (log: Log) => void
}

export interface Slice {
  /** How many bytes are gone between the cursor asked for and these bytes. */
  readonly dropped: number
  readonly bytes: Buffer
}

/** The cap of a log that is kept in memory, by request or because it cannot be written. */
const memoryCap = 1024 * 1024
const tailSegments = 4

export class Log {
  /** The cursor after the last byte. */
  size = 0
  /** Bytes on disk. */
  stored = 0
  private readonly place: Place
  private readonly report: (message: string) => void
  private readonly cap: number
  private inMemory: boolean
  /** In order. The first is the head; the others make up the tail. */
  private readonly segments: Array<Segment> = []

  constructor(place: Place, cap: number, report: (message: string) => void, inMemory: boolean = false) {
    this.inMemory = inMemory
    this.place = place
    this.cap = cap - markerRoom
    this.report = report
  }

  /** Its file, if it has one. */
  get path(): string | undefined {
    const [head] = this.segments
    return head instanceof FileSegment ? head.path : undefined
  }

  /** Every file that holds a part of it. */
  get files(): ReadonlyArray<string> {
    return [...new Set(this.segments.flatMap((segment) => (segment instanceof FileSegment ? [segment.path] : [])))]
  }

  get dropped(): number {
    return this.segments.reduce((missing, { length }) => missing - length, this.size)
  }

  append(bytes: Buffer): void {
    for (let rest = bytes; rest.length > 0;) {
      try {
        const taken = this.write(rest)
        this.size += taken
        rest = rest.subarray(taken)
      } catch (error) {
        if (this.inMemory) throw error
        this.inMemory = true
        this.report(`The log cannot be written (${errnoOf(error)}), so only the newest output is kept, in memory.`)
      }
    }
  }

  /** The next bytes that are kept at or after the cursor. They are empty only at the end. */
  slice(cursor: number, limit: number): Slice {
    for (const segment of this.segments) {
      const from = Math.max(cursor, segment.start)
      if (from >= segment.start + segment.length) continue
      const bytes = segment.read(from - segment.start, limit)
      if (bytes.length > 0) return { dropped: from - cursor, bytes }
    }
    return { dropped: Math.max(0, this.size - cursor), bytes: Buffer.alloc(0) }
  }

  /** Gives back disk while the job runs: the oldest of the tail, or else the end of the head, or else all. */
  shed(): void {
    const [head] = this.segments
    const kept = Math.floor(this.place.share() / 2)
    if (this.segments.length > 2) this.drop(1)
    else if (head instanceof FileSegment && head.length > kept) this.account(-head.truncate(kept))
    else this.drop(this.segments.length - 1)
  }

  /** Joins the tail to the head, so that an ended job's log is one file. */
  close(): void {
    const [head, ...tail] = this.segments
    try {
      if (head instanceof FileSegment) {
        let [size, cursor] = [head.length, head.start + head.length]
        for (const segment of tail.filter((segment) => segment instanceof FileSegment)) {
          size = segment.moveTo(head.path, size, segment.start > cursor ? gapMarker(segment.start - cursor) : "")
          cursor = segment.start + segment.length
        }
      }
    } catch (error) {
      this.report(`The log's tail could not be joined to its head (${errnoOf(error)}), and stays in files beside it.`)
    }
    for (const segment of this.segments) {
      try {
        if (segment instanceof FileSegment) segment.close()
      } catch (error) {
        this.report(`The log could not be closed (${errnoOf(error)}), so its file may lack some output.`)
      }
    }
    this.place.onClose(this)
  }

  /** Lets go of all that it has. Its files are for the caller to remove. */
  forget(): void {
    this.segments.length = 0
  }

  private write(bytes: Buffer): number {
    const last = this.segments.at(-1)
    const usable = last !== undefined && last.length < last.capacity && last instanceof MemorySegment === this.inMemory
    const segment = usable ? last : this.addSegment()
    const taken = segment.append(bytes)
    if (!this.inMemory) this.account(taken)
    return taken
  }

  private addSegment(): Segment {
    const half = Math.floor(Math.min(this.cap, this.inMemory ? memoryCap : this.place.share()) / 2)
    const capacity = Math.max(1, this.size === 0 ? half : Math.floor(half / tailSegments))
    if (this.segments.length > tailSegments) this.drop(1)
    const segment = this.inMemory
      ? new MemorySegment(this.size, capacity)
      : new FileSegment(this.place.path() + (this.size === 0 ? "" : `.${this.size}`), this.size, capacity)
    this.segments.push(segment)
    return segment
  }

  private drop(index: number): void {
    const [segment] = this.segments.splice(index, 1)
    segment?.remove()
    if (segment instanceof FileSegment) this.account(-segment.length)
  }

  private account(bytes: number): void {
    this.stored += bytes
    this.place.charge(bytes)
  }
}
