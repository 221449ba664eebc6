// One of a job's inputs. At first the keeper relays it, one chunk at a time, and reports when the kernel has taken each. Once
// the pipe is busy, the host writes to it directly.
import { Effect } from "../../effect.ts"
import type { TreeInput } from "../Engine.ts"
import { type InputEnd, writeFrom } from "../pipes/streams.ts"
import { pipeInput } from "../pipes/descriptors.ts"
import { Command, frame, maxChunk } from "./commands.ts"
import { KeeperPipe } from "./KeeperPipe.ts"
import type { KeeperConnection } from "./KeeperConnection.ts"

interface PendingWrite {
  /** What has not been sent to the keeper. */
  rest: Uint8Array
  readonly done: (taken: boolean) => void
}

export class KeeperInput implements TreeInput {
  readonly pipe: KeeperPipe
  readonly end: Effect.Effect<void>
  private readonly send: KeeperConnection["send"]
  /** The writes that wait for the keeper. It is always busy with a chunk of the first one. */
  private readonly queue: Array<PendingWrite> = []
  private direct: InputEnd | undefined
  private directWrites = 0
  private isHeld = true
  private state: "open" | "ending" | "closed" = "open"

  constructor(fd: number, send: KeeperConnection["send"], kind: "pipe" | "terminal") {
    this.send = send
    this.pipe = new KeeperPipe(fd, send)
    this.end = Effect.sync(() => {
      if (kind === "terminal" || this.state !== "open") return
      this.state = "ending"
      this.endIfIdle()
    })
  }

  /** Whether the keeper owes an answer. */
  get busy(): boolean {
    return this.queue.length > 0
  }

  readonly writeNow: TreeInput["writeNow"] = (chunk, done) => {
    if (this.state !== "open" || chunk.length === 0) return done(this.state === "open")
    this.pipe.countChunk(chunk.length)
    if (this.direct !== undefined) this.writeDirectly(this.direct, { rest: chunk, done })
    else if (this.queue.push({ rest: chunk, done }) === 1) this.sendNext()
  }

  readonly write: TreeInput["write"] = writeFrom(this.writeNow)

  /** Takes the keeper's answer. Gives `false` if none was due. */
  written(taken: boolean): boolean {
    const write = this.queue[0]
    if (write === undefined) return false
    if (!taken) {
      this.close()
      return true
    }
    const isWhole = write.rest.length === 0
    if (isWhole) this.queue.shift()
    // The next chunk is sent before `done` is called, since that caller may write again at once.
    this.sendNext()
    if (isWhole) write.done(true)
    return true
  }

  setRef(ref: boolean): void {
    this.isHeld = ref
    this.direct?.setRef(ref)
  }

  /** Fails every write, now and from now on. */
  close(): void {
    this.state = "closed"
    this.direct?.close()
    for (const { done } of this.queue.splice(0)) done(false)
  }

  private sendNext(): void {
    const write = this.queue[0]
    if (write === undefined) return this.endIfIdle()
    const fd = this.pipe.openIfBusy()
    if (fd !== undefined) return this.takeOver(pipeInput(fd))
    this.send(frame(Command.input, [this.pipe.fd], write.rest.subarray(0, maxChunk)))
    write.rest = write.rest.subarray(maxChunk)
  }

  /**
   * Switches to direct writes. The waiting writes go as one, so that a caller who writes again at once cannot get
   * ahead.
   */
  private takeOver(direct: InputEnd): void {
    const writes = this.queue.splice(0)
    const parts = writes.map(({ rest }) => rest)
    const rest = (parts.length === 1 && parts[0]) || Buffer.concat(parts)
    this.direct = direct
    direct.setRef(this.isHeld)
    this.writeDirectly(direct, { rest, done: (taken) => writes.forEach(({ done }) => done(taken)) })
  }

  private writeDirectly(direct: InputEnd, { rest, done }: PendingWrite): void {
    this.directWrites++
    direct.writeNow(rest, (taken) => {
      this.directWrites--
      this.endIfIdle()
      done(taken)
    })
  }

  /**
   * The keeper closes its end only now, so that if the host dies earlier, the job does not take half an input for all.
   */
  private endIfIdle(): void {
    if (this.state !== "ending" || this.busy || this.directWrites > 0) return
    this.close()
    this.send(frame(Command.endInput, [this.pipe.fd]))
  }
}
