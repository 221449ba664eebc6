// A job's input. The keeper takes one chunk at a time and says when the kernel has it, until the host has the pipe itself.
import { Effect } from "effect"
import type { TreeInput } from "../Engine.ts"
import { writeFrom, type InputEnd } from "../pipes/streams.ts"
import { pipeInput } from "../pipes/descriptors.ts"
import { Command, frame, maxChunk } from "./commands.ts"
import { KeeperPipe } from "./KeeperPipe.ts"
import type { Link } from "./Link.ts"

interface Write {
  /** What has not been sent to the keeper. */
  rest: Uint8Array
  readonly done: (taken: boolean) => void
}

export class KeeperInlet implements TreeInput {
  readonly pipe: KeeperPipe
  readonly end: Effect.Effect<void>
  private readonly send: Link["send"]
  /** The keeper has a chunk of the first. */
  private readonly queue: Array<Write> = []
  private direct: InputEnd | undefined
  private directWrites = 0
  private isHeld = true
  private state: "open" | "ending" | "closed" = "open"

  constructor(send: Link["send"], kind: "pipe" | "terminal") {
    this.send = send
    this.pipe = new KeeperPipe(0, send)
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
    this.pipe.note(chunk.length)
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
    // Before `done`, whose caller may write again at once.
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
    this.send(frame(Command.input, [], write.rest.subarray(0, maxChunk)))
    write.rest = write.rest.subarray(maxChunk)
  }

  /** No write is answered before all are queued, since whoever is answered may write again at once. */
  private takeOver(direct: InputEnd): void {
    const writes = this.queue.splice(0)
    const parts = writes.map(({ rest }) => rest)
    const rest = (parts.length === 1 && parts[0]) || Buffer.concat(parts)
    this.direct = direct
    direct.setRef(this.isHeld)
    this.writeDirectly(direct, { rest, done: (taken) => writes.forEach(({ done }) => done(taken)) })
  }

  private writeDirectly(direct: InputEnd, { rest, done }: Write): void {
    this.directWrites++
    direct.writeNow(rest, (taken) => {
      this.directWrites--
      this.endIfIdle()
      done(taken)
    })
  }

  /** The keeper's end stays open until now, so that the host's death cannot pass half of the input off as all of it. */
  private endIfIdle(): void {
    if (this.state !== "ending" || this.busy || this.directWrites > 0) return
    this.close()
    this.send(frame(Command.endInput))
  }
}
