import { Effect } from "../effect.ts"
import { Condition } from "../model/Condition.ts"

/**
 * Output that one consumer has yet to take: a stream, a callback, the renderer or the emulator. A consumer that falls
 * behind pauses the job, and so loses nothing.
 */
export class ChunkQueue<Chunk extends { readonly data: Uint8Array }> {
  /** How many bytes have not been consumed. */
  bytes = 0
  /** How many chunks have not been consumed, including empty ones. */
  pending = 0
  /** Whether more chunks can still come. */
  isOpen = true
  /** Whether it holds more than its capacity, and so has paused the job. */
  isBehind = false
  private readonly chunks: Array<Chunk> = []
  private capacity: number
  private readonly finalCapacity: number
  private readonly changed = new Condition()
  private readonly setBehind: (behind: boolean) => void

  /** `setBehind` is called whenever `isBehind` changes. */
  constructor(setBehind: (behind: boolean) => void, capacity: number = 256 * 1024) {
    this.setBehind = setBehind
    this.capacity = capacity
    // By default this is more than the pipes of an ordinary pipeline hold, yet little enough to catch up on quickly.
    this.finalCapacity = 16 * capacity
  }

  append(chunk: Chunk): void {
    if (!this.isOpen) return
    this.chunks.push(chunk)
    this.pending++
    this.count(chunk.data.length)
  }

  /** The oldest chunk, or the part of it that `advance` has left. */
  get first(): Chunk | undefined {
    return this.chunks[0]
  }

  /** Consumes up to this many bytes of the first chunk, and removes the chunk once it is empty. */
  advance(length: number): void {
    const { first } = this
    if (first === undefined) return
    if (length >= first.data.length) return this.consumed(this.chunks.splice(0, 1))
    this.chunks[0] = { ...first, data: first.data.subarray(length) }
    this.count(-length)
  }

  /** Consumes all the chunks that are there now. */
  takeNow(): ReadonlyArray<Chunk> {
    const chunks = this.chunks.splice(0)
    this.consumed(chunks)
    return chunks
  }

  /** Waits for chunks, and consumes them all. The result is empty only after `end`. */
  readonly take: Effect.Effect<ReadonlyArray<Chunk>> = Effect.suspend(() =>
    this.chunks.length > 0 || !this.isOpen
      ? Effect.succeed(this.takeNow())
      : Effect.andThen(
          this.changed.until(() => this.chunks.length > 0 || !this.isOpen),
          this.take,
        ),
  )

  /** Calls `consume` with each chunk in order. A chunk counts towards the capacity until its call has finished. */
  run(consume: (chunk: Chunk) => Effect.Effect<void>): Effect.Effect<never> {
    return this.forever((chunks) =>
      Effect.forEach(chunks, (chunk) => Effect.map(consume(chunk), () => this.consumed([chunk])), { discard: true }),
    )
  }

  /** Like `run`, but each call gets all the chunks that have arrived. */
  runInBatches(consume: (chunks: ReadonlyArray<Chunk>) => Effect.Effect<void>): Effect.Effect<never> {
    return this.forever((chunks) => Effect.map(consume(chunks), () => this.consumed(chunks)))
  }

  /** Raises the capacity while the job is ending, so that a slow consumer does not use up its linger or its grace. */
  widen(): void {
    this.capacity = this.finalCapacity
    this.count(0)
  }

  /** Queued chunks can still be taken. Later ones are discarded, so that their writer neither blocks nor dies. */
  end(): void {
    this.isOpen = false
    this.count(0)
  }

  /** Waits until every chunk has been consumed. */
  readonly flushed: Effect.Effect<void> = this.changed.until(() => this.pending === 0)

  private forever(deliver: (chunks: ReadonlyArray<Chunk>) => Effect.Effect<void>): Effect.Effect<never> {
    const arrival = this.changed.until(() => this.chunks.length > 0)
    return Effect.forever(Effect.flatMap(arrival, () => deliver(this.chunks.splice(0))))
  }

  private consumed(chunks: ReadonlyArray<Chunk>): void {
    this.pending -= chunks.length
    this.count(-chunks.reduce((sum, { data }) => sum + data.length, 0))
  }

  private count(bytes: number): void {
    this.bytes += bytes
    const isBehind = this.isOpen && this.bytes > this.capacity
    if (isBehind !== this.isBehind) this.setBehind((this.isBehind = isBehind))
    this.changed.fire()
  }
}
