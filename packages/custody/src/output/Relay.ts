import { Effect } from "effect"
import { Condition } from "../model/Condition.ts"

/** The bytes that a relay holds before it slows the job: as a rule, and while the job is ending. */
type Room = readonly [usual: number, final: number]

/**
 * The final room is more than the pipes of an ordinary pipeline hold, and small enough for a reader to catch up quickly
 * after a flood.
 */
const usualRoom: Room = [256 * 1024, 4 * 1024 * 1024]

/** Output that one reader has yet to consume. A reader that falls behind slows the job, and loses nothing. */
export class Relay<Chunk extends { readonly data: Uint8Array }> {
  /** How many bytes the reader has not yet consumed. */
  bytes = 0
  /** Whether more could still come. */
  isOpen = true
  /** How many chunks the reader has not yet consumed, empty ones included. */
  pending = 0
  private backlog: Array<Chunk> = []
  private room: Room
  private readonly changed = new Condition()
  private readonly setBehind: (behind: boolean) => void

  constructor(setBehind: (behind: boolean) => void, room: Room = usualRoom) {
    this.setBehind = setBehind
    this.room = room
  }

  append(chunk: Chunk): void {
    if (!this.isOpen) return
    this.backlog.push(chunk)
    this.pending++
    this.count(chunk.data.length)
  }

  /** Waits for output, and gives all that there is. Gives nothing only at the end. */
  readonly take: Effect.Effect<ReadonlyArray<Chunk>> = Effect.suspend(() =>
    this.backlog.length > 0 || !this.isOpen
      ? Effect.succeed(this.takeNow())
      : Effect.andThen(
          this.changed.until(() => this.backlog.length > 0 || !this.isOpen),
          this.take,
        ),
  )

  private takeNow(): ReadonlyArray<Chunk> {
    const chunks = this.backlog.splice(0)
    this.consumed(chunks)
    return chunks
  }

  private consumed(chunks: ReadonlyArray<Chunk>): void {
    this.pending -= chunks.length
    this.count(-chunks.reduce((sum, { data }) => sum + data.length, 0))
  }

  /** Hands every chunk to one consumer, in order. A chunk counts until the consumer has finished with it. */
  run(consume: (chunk: Chunk) => Effect.Effect<void>): Effect.Effect<never> {
    return this.forever((chunks) =>
      Effect.forEach(chunks, (chunk) => Effect.map(consume(chunk), () => this.consumed([chunk])), { discard: true }),
    )
  }

  /** The same, with all the chunks that have come at once. */
  runInBatches(consume: (chunks: ReadonlyArray<Chunk>) => Effect.Effect<void>): Effect.Effect<never> {
    return this.forever((chunks) => Effect.map(consume(chunks), () => this.consumed(chunks)))
  }

  private forever(deliver: (chunks: ReadonlyArray<Chunk>) => Effect.Effect<void>): Effect.Effect<never> {
    const arrival = this.changed.until(() => this.backlog.length > 0)
    return Effect.forever(Effect.flatMap(arrival, () => deliver(this.backlog.splice(0))))
  }

  /**
   * Raises the limit while the job is ending, so that a slow reader does not keep it from exiting within its linger or
   * grace.
   */
  widen(): void {
    this.room = [this.room[1], this.room[1]]
    this.count(0)
  }

  /** What has come can still be taken. What comes later is thrown away, so that its writer neither blocks nor dies. */
  end(): void {
    this.isOpen = false
    this.count(0)
  }

  readonly flushed: Effect.Effect<void> = this.changed.until(() => this.pending === 0)

  /** Whether it is full, and so slows the job. */
  get isBehind(): boolean {
    return this.isOpen && this.bytes > this.room[0]
  }

  private count(bytes: number): void {
    this.bytes += bytes
    this.setBehind(this.isBehind)
    this.changed.fire()
  }
}
