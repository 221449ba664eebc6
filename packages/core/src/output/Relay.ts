import { Effect } from "effect"
import type { OutputChunk, StreamName } from "../model/reading.ts"
import { Pulse } from "../common/Pulse.ts"

const usualRoom = 256 * 1024

/** More than the pipes of any ordinary pipeline hold, and little for a reader to catch up on after a flood. */
const finalRoom = 4 * 1024 * 1024

/** Hands every chunk to one consumer, in order. A consumer that falls behind slows the job, and loses nothing. */
export class Relay {
  private backlog: Array<OutputChunk> = []
  /** Not yet consumed. */
  bytes = 0
  private room = usualRoom
  private readonly changed = new Pulse()
  private readonly setBehind: (behind: boolean) => void

  constructor(setBehind: (behind: boolean) => void) {
    this.setBehind = setBehind
  }

  append(stream: StreamName, bytes: Buffer): void {
    this.backlog.push({ stream, data: new Uint8Array(bytes) })
    this.bytes += bytes.length
    this.update()
  }

  run(consume: (chunk: OutputChunk) => Effect.Effect<void>): Effect.Effect<never> {
    const deliver = (chunk: OutputChunk): Effect.Effect<void> =>
      Effect.map(consume(chunk), () => {
        this.bytes -= chunk.data.length
        this.update()
      })
    return this.changed
      .until(() => this.backlog.length > 0)
      .pipe(
        Effect.flatMap(() => Effect.forEach(this.backlog.splice(0), deliver, { discard: true })),
        Effect.forever,
      )
  }

  /** Makes room for the last of the output. A writer with only a linger or a grace left must not spend it on waiting. */
  widen(): void {
    this.room = finalRoom
    this.update()
  }

  get flushed(): Effect.Effect<void> {
    return this.changed.until(() => this.bytes === 0)
  }

  private update(): void {
    this.setBehind(this.bytes > this.room)
    this.changed.fire()
  }
}
