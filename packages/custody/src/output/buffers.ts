// Bounded byte stores. Both copy what they are given, and take memory only as they fill.

export const noBytes: Buffer = Buffer.alloc(0)

/** Passing a chunk on costs more than copying a small one, and less than copying a large one. */
export const joinedIfSmall = (chunks: ReadonlyArray<Uint8Array>): ReadonlyArray<Uint8Array> => {
  const size = chunks.reduce((sum, { length }) => sum + length, 0)
  return chunks.length > 1 && size < chunks.length * 16 * 1024 ? [Buffer.concat(chunks)] : chunks
}

/** Keeps the first `capacity` bytes. */
export class Head {
  private buffer: Buffer = noBytes
  private length = 0
  private readonly capacity: number
  /** How many bytes did not fit. */
  omitted = 0

  constructor(capacity: number) {
    this.capacity = capacity
  }

  /** Returns how many of the bytes it has stored. */
  append(bytes: Buffer): number {
    const taken = Math.min(bytes.length, this.capacity - this.length)
    if (this.length + taken > this.buffer.length) {
      // Steep growth leaves little garbage, and pages that are never written cost nothing.
      const grown = Buffer.allocUnsafe(Math.min(this.capacity, Math.max(this.length + taken, this.buffer.length * 8)))
      this.buffer.copy(grown, 0, 0, this.length)
      this.buffer = grown
    }
    if (taken > 0) this.length += bytes.copy(this.buffer, this.length, 0, taken)
    this.omitted += bytes.length - taken
    return taken
  }

  /** Forgets the first bytes, and keeps their memory for later ones. */
  skip(count: number): void {
    this.buffer.copyWithin(0, count, this.length)
    this.length -= count
  }

  get bytes(): Buffer {
    return this.buffer.subarray(0, this.length)
  }
}

/** Keeps the last `capacity` bytes. */
export class Tail {
  private ring: Buffer = noBytes
  private written = 0
  private readonly capacity: number

  constructor(capacity: number) {
    this.capacity = capacity
  }

  append(bytes: Buffer): void {
    if (bytes.length === 0) return
    if (this.ring === noBytes) this.ring = Buffer.allocUnsafe(this.capacity)
    const skipped = Math.max(0, bytes.length - this.capacity)
    const beforeWrap = bytes.copy(this.ring, (this.written + skipped) % this.capacity, skipped)
    bytes.copy(this.ring, 0, skipped + beforeWrap)
    this.written += bytes.length
  }

  /** Forgets its bytes, and keeps their memory for later ones. */
  clear(): void {
    this.written = 0
  }

  get length(): number {
    return Math.min(this.written, this.capacity)
  }

  /** How many more bytes fit before the oldest are lost. */
  get room(): number {
    return this.capacity - this.length
  }

  get omitted(): number {
    return Math.max(0, this.written - this.capacity)
  }

  get bytes(): Buffer {
    if (this.omitted === 0) return this.ring.subarray(0, this.written)
    const oldest = this.written % this.capacity
    return Buffer.concat([this.ring.subarray(oldest), this.ring.subarray(0, oldest)])
  }
}
