// A job's input. The keeper holds one chunk at a time, and says when the kernel has taken it.
import { Effect } from "effect"
import type { Inlet } from "../Engine.ts"
import { Command, frame, inputFrame, maxChunk } from "./commands.ts"
import type { Link } from "./Link.ts"

interface Write {
  /** What is left of it. */
  bytes: Uint8Array
  readonly done: (taken: boolean) => void
}

export class RelayedInlet implements Inlet {
  readonly end: Effect.Effect<void>

  private readonly send: Link["send"]
  /** The keeper has a chunk of the first. */
  private readonly queue: Array<Write> = []
  private state: "open" | "ending" | "closed" = "open"

  constructor(send: Link["send"], kind: "pipe" | "terminal") {
    this.send = send
    this.end = Effect.sync(() => {
      if (kind === "terminal" || this.state !== "open") return
      this.state = "ending"
      if (!this.busy) this.sendNext()
    })
  }

  /** Whether the keeper owes an answer. */
  get busy(): boolean {
    return this.queue.length > 0
  }

  readonly write: Inlet["write"] = (bytes) =>
    Effect.callback<boolean>((resume) => {
      const done = (taken: boolean): void => resume(Effect.succeed(taken))
      if (this.state !== "open" || bytes.length === 0) return done(this.state === "open")
      if (this.queue.push({ bytes, done }) === 1) this.sendNext()
    })

  /** Takes the keeper's answer. Gives `false` if none was due. */
  written(taken: boolean): boolean {
    const write = this.queue[0]
    if (write === undefined) return false
    if (!taken) {
      this.close()
      return true
    }
    write.bytes = write.bytes.subarray(maxChunk)
    if (write.bytes.length === 0) this.queue.shift()
    // Before `done`, whose caller may write again at once.
    this.sendNext()
    if (write.bytes.length === 0) write.done(true)
    return true
  }

  /** Fails every write, now and from now on. */
  close(): void {
    this.state = "closed"
    for (const { done } of this.queue.splice(0)) done(false)
  }

  private sendNext(): void {
    const write = this.queue[0]
    if (write !== undefined) this.send(...inputFrame(write.bytes.subarray(0, maxChunk)))
    else if (this.state === "ending") this.send(frame(Command.endInput))
  }
}
