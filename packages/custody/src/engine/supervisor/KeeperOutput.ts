// One of a job's outputs. At first the keeper relays it. Once the pipe is busy, the host reads it directly.
import { Effect } from "../../effect.ts"
import type { TreeOutput } from "../Engine.ts"
import type { OutputEnd } from "../pipes/streams.ts"
import { pipeOutput } from "../pipes/descriptors.ts"
import { Command, frame } from "./commands.ts"
import { KeeperPipe } from "./KeeperPipe.ts"
import type { KeeperConnection } from "./KeeperConnection.ts"

/** This many bytes may be queued before the pipe is left unread, so that a short pause costs no message. */
const maxQueued = 64 * 1024

export class KeeperOutput implements TreeOutput {
  /** Whether all of the output has arrived. */
  ended = false
  readonly pipe: KeeperPipe

  private readonly connection: Pick<KeeperConnection, "send" | "request">
  private readonly onEnded: () => void
  /** The host's own end. It is not read before the keeper has stopped reading. */
  private direct: OutputEnd | undefined
  private isDirect = false
  private isHeld = true
  private readonly queue: Array<Buffer> = []
  private queued = 0
  private onData: ((bytes: Buffer) => void) | undefined
  private onEnd: (() => void) | undefined
  private paused = false
  private throttled = false
  private delivering = false

  constructor(fd: number, connection: Pick<KeeperConnection, "send" | "request">, onEnded: () => void) {
    this.pipe = new KeeperPipe(fd, connection.send)
    this.connection = connection
    this.onEnded = onEnded
  }

  /** Whether the keeper may have output that the host has not. */
  get isRelayed(): boolean {
    return !this.ended && !this.isDirect
  }

  readonly read: TreeOutput["read"] = (onData, onEnd) => {
    this.onData = onData
    this.onEnd = onEnd
    this.flush(false)
  }

  readonly pause = (): void => {
    this.paused = true
  }

  readonly resume = (): void => {
    this.paused = false
    this.flush(false)
  }

  /** Takes bytes from the keeper. */
  relay(bytes: Buffer): void {
    this.push(bytes)
    const fd = this.pipe.openIfBusy()
    if (fd !== undefined) this.takeOver(pipeOutput(fd))
  }

  /** Delivers all that has come or is in the host's end, even while paused. */
  get drain(): Effect.Effect<void> {
    const flush = Effect.sync(() => this.flush(true))
    const { direct } = this
    return direct !== undefined && this.isDirect ? Effect.andThen(Effect.promise(direct.drain), flush) : flush
  }

  setRef(ref: boolean): void {
    this.isHeld = ref
    this.direct?.setRef(ref)
  }

  end(): void {
    this.ended = true
    this.direct?.close()
    this.flush(false)
    this.onEnded()
  }

  private takeOver(direct: OutputEnd): void {
    this.direct = direct
    direct.setRef(this.isHeld)
    this.connection.request(frame(Command.take, [this.pipe.fd]), () => {
      if (this.ended) return
      this.isDirect = true
      if (this.throttled) direct.pause()
      direct.read(
        (bytes) => this.push(bytes),
        () => this.end(),
      )
    })
  }

  private push(bytes: Buffer): void {
    this.pipe.countChunk(bytes.length)
    if (this.onData !== undefined && !this.paused) return this.onData(bytes)
    this.queue.push(Buffer.from(bytes))
    this.queued += bytes.length
    if (this.queued > maxQueued) this.throttle(true)
  }

  /** Delivers what is queued, and then the end if it has come. */
  private flush(evenIfPaused: boolean): void {
    // A reader may resume from within `onData`, and must not be given the next chunk before it has returned.
    if (this.onData === undefined || this.delivering) return
    this.delivering = true
    for (let bytes; (evenIfPaused || !this.paused) && (bytes = this.queue.shift());) {
      this.queued -= bytes.length
      this.onData(bytes)
    }
    this.delivering = false
    if (this.queued > 0) return
    if (!this.paused) this.throttle(false)
    if (!this.ended) return
    const onEnd = this.onEnd
    this.onEnd = undefined
    onEnd?.()
  }

  private throttle(throttled: boolean): void {
    if (throttled === this.throttled || this.ended) return
    this.throttled = throttled
    if (this.isDirect) this.direct?.[throttled ? "pause" : "resume"]()
    else this.connection.send(frame(Command.flow, [this.pipe.fd, +!throttled]))
  }
}
