// One stream of output, as it comes through a keeper.
import type { Outlet } from "../Engine.ts"

/** Bytes that may wait here before the keeper is told to stop reading. A short pause then costs no message. */
const slack = 64 * 1024

export class RelayedOutlet implements Outlet {
  /** Whether the keeper has sent all that there will be. */
  ended = false

  private readonly setFlow: (flowing: boolean) => void
  private readonly queue: Array<Buffer> = []
  private queued = 0
  private onData: ((bytes: Buffer) => void) | undefined
  private onEnd: (() => void) | undefined
  private paused = false
  private throttled = false
  private delivering = false

  constructor(setFlow: (flowing: boolean) => void) {
    this.setFlow = setFlow
  }

  readonly read: Outlet["read"] = (onData, onEnd) => {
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

  push(bytes: Buffer): void {
    if (this.onData !== undefined && !this.paused) return this.onData(bytes)
    this.queue.push(Buffer.from(bytes))
    this.queued += bytes.length
    if (this.queued > slack) this.throttle(true)
  }

  end(): void {
    this.ended = true
    this.flush(false)
  }

  /** Delivers what is queued, and then the end if it has come. */
  flush(evenIfPaused: boolean): void {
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
    if (throttled !== this.throttled && !this.ended) this.setFlow(!throttled)
    this.throttled = throttled
  }
}
