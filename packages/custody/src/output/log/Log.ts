// One job's output, addressed by cursor. Over its cap it keeps the head and the newest tail.
import { errnoOf } from "../../model/errno.ts"
import { FileSegment, MemorySegment, type Segment } from "./segments.ts"
import { gapMarker, markerRoom } from "../text/text.ts"

/** What a log needs of the folder that it shares with others. */
export interface LogPlace {
  /** Gives the path of the log's file, and throws if the folder is unusable. */
  readonly path: () => string
  /** Called when the log has taken this many more bytes of disk, or given some back. */
  readonly charge: (bytes: number) => void
  /** How many bytes of disk a running log is sure to keep, however many others run. */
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
/** A part of the tail that is smaller than this waits in memory, since a file for each would cost more than the job. */
const smallestFile = 32 * 1024

export class Log {
  /** The cursor after the last byte. */
  size = 0
  /** Bytes on disk. */
  stored = 0
  private readonly place: LogPlace
  private readonly report: (message: string) => void
  private readonly cap: number
  private inMemory: boolean
  /** The log stays in memory, as one segment, until it is larger than this. */
  private smallUpTo: number
  /** In order. The first is the head; the others make up the tail. */
  private readonly segments: Array<Segment> = []
  /** Once joining has begun: the files of the tail that are still apart, and where the head's file and its log end. */
  private joining: { readonly files: Array<FileSegment>; fileSize: number; cursor: number } | undefined
  private closed = false

  /** With a `smallUpTo` of 0 the log is a file from its first byte. With `Infinity` it never becomes one. */
  constructor(place: LogPlace, cap: number, report: (message: string) => void, smallUpTo: number = 0) {
    this.inMemory = smallUpTo === Infinity
    this.smallUpTo = this.inMemory ? 0 : Math.min(smallUpTo, Math.floor((cap - markerRoom) / 2))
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

  /** How much of it is in memory. */
  get heldBytes(): number {
    return this.segments.reduce((sum, segment) => sum + (segment instanceof FileSegment ? 0 : segment.length), 0)
  }

  get dropped(): number {
    return this.segments.reduce((missing, { length }) => missing - length, this.size)
  }

  /** If these bytes take the log past `smallUpTo` and `maySpill` is false, it stays in memory for good. */
  append(bytes: Buffer, maySpill: boolean = true): void {
    if (this.size + bytes.length <= this.smallUpTo) {
      this.size += (this.segments[0] ??= new MemorySegment(0, this.smallUpTo)).append(bytes)
      return
    }
    this.outgrow(maySpill)
    for (let rest = bytes; rest.length > 0;) {
      try {
        rest = rest.subarray(this.write(rest))
      } catch (error) {
        if (this.inMemory) throw error
        this.inMemory = true
        this.report(`The log cannot be written (${errnoOf(error)}), so only the newest output is kept, in memory.`)
      }
    }
  }

  /** Advances the cursor past bytes that the log will never get. */
  skip(bytes: number): void {
    this.outgrow(false)
    this.size += bytes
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

  /** What is kept of its last `limit` bytes, from the cursor on. */
  newest(cursor: number, limit: number): string {
    const parts: Array<Buffer> = []
    for (let from = Math.max(cursor, this.size - limit); from < this.size;) {
      const { dropped, bytes } = this.slice(from, limit)
      parts.push(bytes)
      from += dropped + bytes.length
    }
    return Buffer.concat(parts).toString()
  }

  /**
   * Frees disk space while the job runs. It drops the oldest part of the tail, or else the end of the head, or else
   * all.
   */
  shed(): void {
    // The segments share one file by now. Closing the log lets the store delete that file as a whole.
    if (this.joining !== undefined) return this.close()
    const [head] = this.segments
    const kept = Math.floor(this.place.share() / 2)
    if (this.segments.length > 2) this.drop(1)
    else if (head instanceof FileSegment && head.length > kept) this.account(-head.truncate(kept))
    else this.drop(this.segments.length - 1)
  }

  /**
   * Moves one file of the tail to the end of the head's, so that an ended job's log becomes one file. Returns whether
   * more remain. Nothing may be appended afterwards.
   */
  joinNext(): boolean {
    if (this.joining === undefined && !this.inMemory && this.smallUpTo === 0) this.storeTail()
    const [head] = this.segments
    if (!(head instanceof FileSegment)) return false
    const joining = (this.joining ??= {
      files: this.segments.slice(1).filter((segment) => segment instanceof FileSegment),
      fileSize: head.length,
      cursor: head.start + head.length,
    })
    const next = joining.files.shift()
    if (next === undefined) return false
    try {
      const gap = next.start - joining.cursor
      joining.fileSize = next.moveTo(head.path, joining.fileSize, gap > 0 ? gapMarker(gap) : "")
      joining.cursor = next.start + next.length
    } catch (error) {
      joining.files.length = 0
      this.report(`The log's tail could not be joined to its head (${errnoOf(error)}), and stays in files beside it.`)
    }
    return joining.files.length > 0
  }

  close(): void {
    if (this.closed) return
    while (this.joinNext());
    this.closed = true
    for (const segment of this.segments) {
      try {
        if (segment instanceof FileSegment) segment.close()
      } catch (error) {
        this.report(`The log could not be closed (${errnoOf(error)}), so its file may lack some output.`)
      }
    }
    this.place.onClose(this)
  }

  /** Drops all its segments. The caller must remove the files. */
  forget(): void {
    this.segments.length = 0
  }

  /** Is called when the log passes `smallUpTo`. With `maySpill` it moves the log to its file. */
  private outgrow(maySpill: boolean): void {
    if (this.smallUpTo === 0) return
    this.smallUpTo = 0
    this.inMemory = !maySpill
    const small = maySpill ? this.segments.pop()?.read(0, this.size) : undefined
    if (small === undefined) return
    this.size = 0
    this.append(small)
  }

  /** Writes to one segment, and returns how many of the bytes it has stored or skipped. */
  private write(bytes: Buffer): number {
    let segment = this.segments.at(-1)
    let skipped = 0
    if (
      segment === undefined ||
      segment.length >= segment.capacity ||
      segment.start + segment.length < this.size ||
      (this.inMemory && segment instanceof FileSegment)
    ) {
      const half = Math.floor(Math.min(this.cap, this.inMemory ? memoryCap : this.place.share()) / 2)
      const capacity = Math.max(1, this.size === 0 ? half : Math.floor(half / tailSegments))
      const waitsInMemory = this.segments.length > 0 && capacity < smallestFile
      // Bytes that the rest of this chunk would push out of the tail at once are not stored at all.
      if (waitsInMemory) skipped = Math.max(0, bytes.length - capacity * tailSegments)
      if (this.segments.length > tailSegments) this.drop(1)
      const start = this.size + skipped
      segment = this.inMemory || waitsInMemory ? new MemorySegment(start, capacity) : this.newFile(start, capacity)
      this.segments.push(segment)
    }
    const taken = segment.append(bytes.subarray(skipped))
    this.size += skipped + taken
    if (segment instanceof FileSegment) this.account(taken)
    return skipped + taken
  }

  private newFile(start: number, capacity: number): FileSegment {
    return new FileSegment(this.place.path() + (start === 0 ? "" : `.${start}`), start, capacity)
  }

  /** Writes the parts of the tail that have waited in memory. */
  private storeTail(): void {
    let stored = 0
    let file: FileSegment | undefined
    try {
      for (const [index, segment] of this.segments.entries()) {
        if (segment instanceof FileSegment) continue
        file = this.newFile(segment.start, segment.length)
        while (file.length < segment.length) file.append(segment.read(file.length, segment.length))
        this.segments[index] = file
        stored += file.length
        file = undefined
      }
    } catch (error) {
      file?.remove()
      this.report(`The log's tail cannot be written (${errnoOf(error)}), so it is only kept in memory.`)
    }
    this.account(stored)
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
