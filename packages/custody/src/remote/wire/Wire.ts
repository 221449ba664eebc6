// A connection that carries messages over any pair of byte streams.
import type { Readable, Writable } from "node:stream"
import { Cause, Effect, Queue, type Scope } from "effect"
import { attempt } from "../../model/attempt.ts"
import { errnoOf } from "../../model/errno.ts"
import { bareFrame, decodeFrame, encodeFrame, frameLength, headerBytes, heartbeat, isBare } from "./frames.ts"

/** It changes with any change to the messages. Each side begins with a line that gives its own. */
const protocolVersion = 2

const greeting = /^effect-custody protocol (\d+)$/
const longestGreeting = 200

/** The most bytes in one message. A viewer sends only keys, and an answer can hold all of a result. */
export const mostBytes = { fromViewer: 2 ** 20, fromOwner: 64 * 2 ** 20, fromServer: 2 ** 30 } as const

/** While this much waits to be sent, no more requests are read. */
const mostUnsent = 16 * 2 ** 20

const beatsPerTimeout = 10

export interface Ends {
  readonly input: Readable
  readonly output: Writable
  readonly receives: number
  readonly sends: number
  /**
   * Stops reading from a peer that does not read its answers. Its heartbeats then go unread too, so a timed wire must
   * not set this.
   */
  readonly throttles?: boolean
}

export class Wire {
  /** Why it has closed, as the rest of a sentence about the other side: "closed the connection". */
  why: string | undefined
  /** Whether the other side has said that it speaks this protocol, or what it said instead. */
  greeted: "no" | "yes" | "wrongly" = "no"
  /** The messages that have come. After the last, it fails with `why`. */
  readonly inbox: Queue.Queue<unknown, string>
  /** Takes each frame of bare bytes as it comes, ahead of the messages in `inbox`. Without it, one is malformed. */
  onBytes: ((bytes: Buffer) => void) | undefined
  private readonly ends: Ends
  private pieces: Array<Buffer> = []
  private size = 0
  private needed = 1
  private silentBeats = 0
  private beating: NodeJS.Timeout | undefined

  private constructor(ends: Ends, inbox: Queue.Queue<unknown, string>) {
    this.ends = ends
    this.inbox = inbox
    const { input, output } = ends
    const hungUp = (): void => this.close("closed the connection")
    input.on("data", (piece: Buffer) => this.receive(piece))
    input.on("end", hungUp).on("close", hungUp)
    input.on("error", (error) => this.close(`broke the connection (${errnoOf(error)})`))
    // A failed write does not close the wire. The peer's last messages may say why it has gone, and the end of the
    // input follows them.
    output.on("error", () => input.resume()).on("drain", () => input.resume())
    output.write(`effect-custody protocol ${protocolVersion}\n`)
  }

  static open(ends: Ends): Effect.Effect<Wire, never, Scope.Scope> {
    const wire = Effect.map(Queue.unbounded<unknown, string>(), (inbox) => new Wire(ends, inbox))
    return Effect.acquireRelease(wire, (wire) => Effect.sync(() => wire.close("was left")))
  }

  /** Gives what kept the message from being sent, if anything did. */
  send(message: unknown): string | undefined {
    if (this.why !== undefined) return this.why
    const { input, output, sends, throttles } = this.ends
    const parts = encodeFrame(message)
    const length = parts.reduce((sum, { length }) => sum + length, 0)
    if (length > sends) return `takes no message above ${sends} bytes, and this one has ${length}`
    output.cork()
    for (const part of parts) output.write(part)
    output.uncork()
    if (throttles === true && output.writableLength > mostUnsent) input.pause()
    return undefined
  }

  /** Sends bytes that belong to no message. Gives whether more may follow without waiting for `drained`. */
  sendBytes(bytes: Uint8Array): boolean {
    return this.why !== undefined || this.ends.output.write(bareFrame(bytes))
  }

  get isBehind(): boolean {
    return this.ends.output.writableNeedDrain
  }

  get drained(): Effect.Effect<void> {
    return Effect.callback((resume) => {
      const { output } = this.ends
      if (!output.writableNeedDrain) return resume(Effect.void)
      const done = (): void => resume(Effect.void)
      output.once("drain", done)
      return Effect.sync(() => output.off("drain", done))
    })
  }

  /**
   * Sends heartbeats, often enough for a peer with this timeout. With `isTimed` it also closes once nothing has come for
   * that long. It counts beats and not time, so a process that wakes from suspension first reads what has come meanwhile.
   */
  keepAlive(millis: number, isTimed: boolean = true): void {
    clearInterval(this.beating)
    this.silentBeats = 0
    if (millis === Infinity || this.why !== undefined) return
    const beat = (): void => {
      if (isTimed && ++this.silentBeats >= beatsPerTimeout) this.close(`was silent for ${millis} ms`)
      else this.ends.output.write(heartbeat)
    }
    this.beating = setInterval(beat, Math.min(millis / beatsPerTimeout, 2 ** 31 - 1)).unref()
  }

  /** The other side gets a second to read the last messages. */
  close(why: string): void {
    if (this.why !== undefined) return
    this.why = why
    this.pieces = []
    clearInterval(this.beating)
    const { input, output } = this.ends
    output.end()
    input.resume()
    setTimeout(() => void [input.destroy(), output.destroy()], 1000).unref()
    Queue.failCauseUnsafe(this.inbox, Cause.fail(why))
  }

  private receive(piece: Buffer): void {
    if (this.why !== undefined) return
    this.silentBeats = 0
    this.pieces.push(piece)
    if ((this.size += piece.length) < this.needed) return
    let rest = this.pieces.length === 1 ? piece : Buffer.concat(this.pieces)
    if (this.greeted === "no") rest = this.readGreeting(rest)
    if (this.greeted === "yes") rest = this.readFrames(rest)
    this.pieces = rest.length === 0 ? [] : [rest]
    this.size = rest.length
  }

  private readGreeting(bytes: Buffer): Buffer {
    const end = bytes.indexOf("\n")
    if (end < 0 && bytes.length < longestGreeting) return bytes
    const line = bytes.toString("utf8", 0, Math.min(end < 0 ? Infinity : end, longestGreeting))
    const version = greeting.exec(line)?.[1]
    this.greeted = version === `${protocolVersion}` ? "yes" : "wrongly"
    if (version === undefined)
      this.close(`began with ${JSON.stringify(line)}, which is not our protocol. Nothing else may write there`)
    else if (this.greeted === "wrongly") {
      this.close(`speaks version ${version} of the protocol, and this side ${protocolVersion}. Use one release on both`)
    }
    return bytes.subarray(end + 1)
  }

  private readFrames(bytes: Buffer): Buffer {
    for (let rest = bytes; ; rest = rest.subarray(this.needed)) {
      this.needed = rest.length < headerBytes ? headerBytes : frameLength(rest)
      if (this.needed > this.ends.receives) this.close(`sent a message above ${this.ends.receives} bytes`)
      if (this.why !== undefined || rest.length < this.needed) return rest
      if (this.needed === headerBytes) continue
      if (this.onBytes !== undefined && isBare(rest)) {
        this.onBytes(rest.subarray(headerBytes, this.needed))
        continue
      }
      const message = attempt(() => decodeFrame(rest.subarray(0, this.needed)))
      if (message === undefined) this.close("sent a malformed message")
      else Queue.offerUnsafe(this.inbox, message)
    }
  }
}
