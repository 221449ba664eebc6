// A connection that carries messages, in order, over any pair of byte streams.
import type { Readable, Writable } from "node:stream"
import { Cause, Effect, Queue, type Scope } from "../../effect.ts"
import { errnoOf } from "../../model/errno.ts"
import { bodyLength, encodeMessage, type WireFrame, headerBytes, heartbeat, MessageDecoder } from "./frames.ts"

/** It changes with any change to the messages. Each side begins with a line that gives its own. */
const protocolVersion = 4

const greeting = /^effect-custody protocol (\d+)$/
const longestGreeting = 200

/** No frame of ours comes near this, since large values go in pieces. */
const longestFrame = 2 ** 30

/** While this much waits to be sent, a wire that throttles reads no more requests. */
const mostUnsent = 16 * 2 ** 20

const beatsPerTimeout = 10

/** The `why` of a wire that this side has closed. */
export const wasLeft = "was left"

export interface Ends {
  readonly input: Readable
  readonly output: Writable
  /**
   * Stops reading from a peer that does not read its answers. Its heartbeats then go unread too, so a timed wire must
   * not set this.
   */
  readonly throttles?: boolean
}

export class Wire {
  /** Why it has closed, as the rest of a sentence about the other side: "closed the connection". */
  why: string | undefined
  /** The messages that have come. After the last, it fails with `why`. */
  readonly inbox: Queue.Queue<unknown, string>
  /** Is called when all that was waiting has been sent. */
  onCaughtUp: () => void = () => {}
  private readonly ends: Ends
  /** The frames that wait behind the pieces of a large message. */
  private outbox: Array<() => WireFrame> = []
  private readonly decoder = new MessageDecoder()
  /** What has come of the other side's first line, until that is complete. */
  private firstLine: Buffer | undefined = Buffer.alloc(0)
  private readonly header = Buffer.alloc(headerBytes)
  /** The header or the body that is being received, and how much of it has come. */
  private target: Buffer = this.header
  private filled = 0
  private silentBeats = 0
  private beating: NodeJS.Timeout | undefined

  private constructor(ends: Ends, inbox: Queue.Queue<unknown, string>) {
    this.ends = ends
    this.inbox = inbox
    const { input, output } = ends
    const hungUp = (): void => this.close("closed the connection")
    input.on("data", (bytes: Buffer) => this.receive(bytes)).resume()
    input.on("end", hungUp).on("close", hungUp)
    input.on("error", (error) => this.close(`broke the connection (${errnoOf(error)})`))
    // A failed write does not close the wire. The peer's last messages may say why it has gone, and the end of the
    // input follows them.
    output.on("error", () => input.resume()).on("drain", () => this.noteCaughtUp())
    output.write(`effect-custody protocol ${protocolVersion}\n`)
  }

  static open(ends: Ends): Effect.Effect<Wire, never, Scope.Scope> {
    const wire = Effect.map(Queue.unbounded<unknown, string>(), (inbox) => new Wire(ends, inbox))
    return Effect.acquireRelease(wire, (wire) => Effect.sync(() => wire.close(wasLeft)))
  }

  /** On a closed wire it does nothing. */
  send(message: unknown): void {
    if (this.why !== undefined) return
    const { input, output, throttles } = this.ends
    const isIdle = this.outbox.length === 0
    for (const frame of encodeMessage(message)) this.outbox.push(frame)
    if (isIdle) this.sendNext()
    if (throttles === true && (!isIdle || output.writableLength > mostUnsent)) input.pause()
  }

  /** Whether the other side has yet to take what was sent. */
  get isBehind(): boolean {
    return this.outbox.length > 0 || this.ends.output.writableNeedDrain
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
      else if (!this.isBehind) this.ends.output.write(heartbeat)
    }
    this.beating = setInterval(beat, Math.min(millis / beatsPerTimeout, 2 ** 31 - 1)).unref()
  }

  /** The other side gets a second to read the last messages. */
  close(why: string): void {
    if (this.why !== undefined) return
    this.why = why
    clearInterval(this.beating)
    const { input, output } = this.ends
    for (const frame of this.outbox.splice(0)) if (why === wasLeft) this.write(frame())
    output.end()
    input.resume()
    setTimeout(() => void [input.destroy(), output.destroy()], 1000).unref()
    Queue.failCauseUnsafe(this.inbox, Cause.fail(why))
  }

  /** While more frames wait, each is made only once the last has gone out and the event loop has had a turn. */
  private sendNext(): void {
    const frame = this.outbox.shift()
    if (frame === undefined) return
    const sendRest = (): void => {
      this.sendNext()
      this.noteCaughtUp()
    }
    this.write(frame(), this.outbox.length > 0 ? () => setImmediate(sendRest) : undefined)
  }

  private write(frame: WireFrame, done?: () => void): void {
    const { output } = this.ends
    output.cork()
    frame.forEach((part, index) => output.write(part, index === frame.length - 1 ? done : undefined))
    output.uncork()
  }

  private noteCaughtUp(): void {
    if (this.isBehind) return
    this.ends.input.resume()
    this.onCaughtUp()
  }

  private receive(bytes: Buffer): void {
    if (this.why !== undefined) return
    this.silentBeats = 0
    let rest = this.firstLine === undefined ? bytes : this.readGreeting(Buffer.concat([this.firstLine, bytes]))
    while (rest.length > 0 && this.why === undefined) {
      const copied = rest.copy(this.target, this.filled)
      rest = rest.subarray(copied)
      if ((this.filled += copied) < this.target.length) return
      this.filled = 0
      if (this.target === this.header) this.readHeader()
      else this.readBody()
    }
  }

  /** Gives what follows the greeting. */
  private readGreeting(bytes: Buffer): Buffer {
    const end = bytes.indexOf("\n")
    this.firstLine = end < 0 && bytes.length < longestGreeting ? bytes : undefined
    if (this.firstLine !== undefined) return Buffer.alloc(0)
    const line = bytes.toString("utf8", 0, Math.min(end < 0 ? Infinity : end, longestGreeting))
    const version = greeting.exec(line)?.[1]
    if (version === undefined) {
      this.close(`began with ${JSON.stringify(line)}, which is not our protocol. Nothing else may write there`)
    } else if (version !== `${protocolVersion}`) {
      this.close(`speaks version ${version} of the protocol, and this side ${protocolVersion}. Use one release on both`)
    }
    return bytes.subarray(end + 1)
  }

  private readHeader(): void {
    const length = bodyLength(this.header)
    if (length > longestFrame) this.close(`sent a frame above ${longestFrame} bytes`)
    else if (length > 0) this.target = Buffer.allocUnsafe(length)
  }

  private readBody(): void {
    const body = this.target
    this.target = this.header
    try {
      const message = this.decoder.decode(this.header, body)
      if (message !== undefined) Queue.offerUnsafe(this.inbox, message)
    } catch {
      this.close("sent a malformed message")
    }
  }
}
