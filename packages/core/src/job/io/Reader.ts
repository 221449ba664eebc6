// One of a process's outputs, kept until it is asked for.
import { Effect } from "effect"
import type { Outlet } from "../../engine/Engine.ts"
import { Pulse } from "../../common/Pulse.ts"

/** More than Node's socket and streams hold together, so what finishes unread on the stock layers does so here. */
const usualRoom = 1 << 20
/** Once the leader has exited output is read only for the linger, and a slow reader must not keep the last of it out. */
const finalRoom = 16 << 20

/** As on the stock layer. The allocator maps and unmaps anything much larger, and pays a fault for each page. */
const largestChunk = 64 << 10

export class Reader {
  private readonly outlet: Outlet
  private readonly changed = new Pulse()
  private chunks: Array<Uint8Array> = []
  private size = 0
  private room = usualRoom
  private paused = false
  private ended = false

  constructor(outlet: Outlet) {
    this.outlet = outlet
    outlet.read(
      (bytes) => this.push(bytes),
      () => this.end(),
    )
  }

  /** Waits for output, and gives all that there is. Gives nothing only at the end. */
  readonly take: Effect.Effect<ReadonlyArray<Uint8Array>> = Effect.suspend(() => {
    const { chunks } = this
    if (chunks.length === 0 && !this.ended) {
      return Effect.andThen(
        this.changed.until(() => this.size > 0 || this.ended),
        this.take,
      )
    }
    this.clear()
    return Effect.succeed(chunks)
  })

  /** Whether more could still come. */
  get isOpen(): boolean {
    return !this.ended
  }

  /** Makes room for the last of the output. */
  widen(): void {
    this.room = finalRoom
    this.regulate()
  }

  /** What has come can still be taken. What comes later is thrown away, so that its writer neither blocks nor dies. */
  end(): void {
    this.ended = true
    this.regulate()
    this.changed.fire()
  }

  /** Throws away all output, past and future. */
  discard(): void {
    this.end()
    this.clear()
  }

  private push(lent: Buffer): void {
    if (this.ended || lent.length === 0) return
    for (let at = 0; at < lent.length; at += largestChunk)
      this.chunks.push(Buffer.from(lent.subarray(at, at + largestChunk)))
    this.size += lent.length
    this.regulate()
    this.changed.fire()
  }

  private clear(): void {
    this.chunks = []
    this.size = 0
    this.regulate()
  }

  private regulate(): void {
    const full = this.size >= this.room && !this.ended
    if (full === this.paused) return
    this.paused = full
    if (full) this.outlet.pause()
    else this.outlet.resume()
  }
}
