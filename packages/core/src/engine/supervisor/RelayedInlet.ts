// A job's input. The keeper holds one chunk at a time, and says when the kernel has taken it.
import { Effect } from "effect"
import type { Inlet } from "../Engine.ts"
import { Command, frame, inputFrame, maxChunk } from "./commands.ts"
import type { Link } from "./Link.ts"

interface Write {
  /** What has not been sent to the keeper. None is empty. */
  readonly chunks: Array<Uint8Array>
  readonly done: (taken: boolean) => void
}

/** Takes from the front as much as one frame holds. Each frame costs a wait for the keeper, so it is filled. */
const takeFrame = (chunks: Array<Uint8Array>): ReadonlyArray<Uint8Array> => {
  const parts: Array<Uint8Array> = []
  for (let room = maxChunk, bytes; room > 0 && (bytes = chunks.shift()); room -= bytes.length) {
    parts.push(bytes.subarray(0, room))
    if (bytes.length > room) chunks.unshift(bytes.subarray(room))
  }
  return parts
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

  readonly write: Inlet["write"] = (...given) =>
    Effect.callback<boolean>((resume) => this.enqueue(given, (taken) => resume(Effect.succeed(taken))))

  writeNow(chunk: Uint8Array, done: Write["done"]): void {
    const isOneFrame = chunk.length > 0 && chunk.length <= maxChunk
    if (this.state !== "open" || this.busy || !isOneFrame) return this.enqueue([chunk], done)
    // Copying a key into its frame costs less than writing the two apart.
    this.queue.push({ chunks: [], done })
    this.send(frame(Command.input, [], chunk))
  }

  /** Takes the keeper's answer. Gives `false` if none was due. */
  written(taken: boolean): boolean {
    const write = this.queue[0]
    if (write === undefined) return false
    if (!taken) {
      this.close()
      return true
    }
    const isWhole = write.chunks.length === 0
    if (isWhole) this.queue.shift()
    // Before `done`, whose caller may write again at once.
    this.sendNext()
    if (isWhole) write.done(true)
    return true
  }

  /** Fails every write, now and from now on. */
  close(): void {
    this.state = "closed"
    for (const { done } of this.queue.splice(0)) done(false)
  }

  private enqueue(given: ReadonlyArray<Uint8Array>, done: Write["done"]): void {
    const chunks = given.filter(({ length }) => length > 0)
    if (this.state !== "open" || chunks.length === 0) return done(this.state === "open")
    if (this.queue.push({ chunks, done }) === 1) this.sendNext()
  }

  private sendNext(): void {
    const write = this.queue[0]
    if (write !== undefined) this.send(...inputFrame(takeFrame(write.chunks)))
    else if (this.state === "ending") this.send(frame(Command.endInput))
  }
}
