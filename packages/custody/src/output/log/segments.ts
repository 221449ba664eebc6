// The pieces that a log is made of. Writes are synchronous: what a job wrote is readable at once, and a slow disk
// slows the job instead of filling the host's memory.
import { closeSync, constants, ftruncateSync, openSync, readSync, rmSync, writeSync } from "node:fs"
import { dirname } from "node:path"
import { attempt } from "../../model/attempt.ts"
import { Head, noBytes } from "../buffers.ts"
import { isStillOurs } from "./logFolder.ts"

export interface Segment {
  /** The cursor of its first byte. */
  readonly start: number
  readonly length: number
  readonly capacity: number
  /** Takes at least one byte, or throws. */
  readonly append: (bytes: Buffer) => number
  /** Gives fewer bytes, or none, if they are gone. */
  readonly read: (offset: number, length: number) => Buffer
  readonly remove: () => void
}

export class MemorySegment implements Segment {
  readonly start: number
  readonly capacity: number
  length = 0
  private readonly head: Head

  constructor(start: number, capacity: number) {
    this.start = start
    this.capacity = capacity
    this.head = new Head(capacity)
  }

  append(bytes: Buffer): number {
    const taken = this.head.append(bytes)
    this.length += taken
    return taken
  }

  read(offset: number, length: number): Buffer {
    return this.head.bytes.subarray(offset, offset + length)
  }

  remove(): void {}
}

const { O_APPEND, O_NOFOLLOW, O_WRONLY } = constants

/** A link in the folder's place would lead to someone else's file of the same name. */
const checked = (path: string): string => {
  if (!isStillOurs(dirname(path))) throw new Error("its folder has been replaced")
  return path
}

export class FileSegment implements Segment {
  readonly start: number
  capacity: number
  length = 0
  path: string
  /** Where in the file it begins. */
  private position = 0
  /** The file stays open while the job runs, so that its bytes outlive a deleted folder. */
  private fd: number | undefined

  /** Creates the file, which must not exist. */
  constructor(path: string, start: number, capacity: number) {
    this.path = path
    this.start = start
    this.capacity = capacity
    this.fd = openSync(path, "wx+", 0o600)
  }

  append(bytes: Buffer): number {
    const taken = writeSync(this.fd ?? -1, bytes, 0, Math.min(bytes.length, this.capacity - this.length), this.length)
    this.length += taken
    return taken
  }

  read(offset: number, length: number): Buffer {
    let fd = this.fd
    try {
      fd ??= openSync(checked(this.path), "r")
      const buffer = Buffer.allocUnsafe(Math.min(length, this.length - offset))
      return buffer.subarray(0, readSync(fd, buffer, 0, buffer.length, this.position + offset))
    } catch {
      return noBytes
    } finally {
      if (fd !== this.fd) attempt(() => closeSync(fd ?? -1))
    }
  }

  /** Cuts the segment to this length for good, and returns how many bytes it has dropped. */
  truncate(length: number): number {
    const dropped = this.length - length
    this.length = this.capacity = length
    ftruncateSync(this.fd ?? -1, length)
    return dropped
  }

  /** Moves its bytes to the end of another file, after a prefix. Gives that file's new size. */
  moveTo(path: string, size: number, prefix: string): number {
    const target = openSync(checked(path), O_WRONLY | O_APPEND | O_NOFOLLOW)
    try {
      const position = size + writeSync(target, prefix)
      const buffer = Buffer.allocUnsafe(Math.min(this.length, 256 * 1024))
      for (let moved = 0; moved < this.length;) {
        const length = readSync(this.fd ?? -1, buffer, 0, buffer.length, moved)
        if (length === 0) throw new Error("the file has shrunk")
        moved += writeSync(target, buffer, 0, length)
      }
      this.remove()
      this.path = path
      this.position = position
      return position + this.length
    } finally {
      closeSync(target)
    }
  }

  /** The system frees a descriptor even if closing it fails, so it is forgotten first: its number may be reused. */
  close(): void {
    const { fd } = this
    this.fd = undefined
    if (fd !== undefined) closeSync(fd)
  }

  remove(): void {
    attempt(() => this.close())
    // What cannot be removed is left to a later host's expiry.
    attempt(() => rmSync(checked(this.path), { force: true }))
  }
}
