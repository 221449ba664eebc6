// The frames of a running capture, and the two bounds on their size.
import { Effect } from "../effect.ts"
import { wholeCharacters } from "../output/text/boundaries.ts"
import { Condition } from "../model/Condition.ts"
import { dataFrame, type Frame, type Limit, rounded } from "../model/Capture.ts"

export class Recorder {
  readonly frames: Array<Frame> = []
  /** Once a limit is hit nothing more is recorded, so the last screen is the one on which it struck. */
  limit: Limit | undefined
  private readonly changed = new Condition()
  private readonly maxFrames: number
  private bytesLeft: number
  private delivered = 0
  private origin: number | undefined
  private readonly clock: () => number

  constructor(limits: { readonly frames: number; readonly bytes: number }, clock: () => number) {
    this.maxFrames = limits.frames
    this.bytesLeft = limits.bytes
    this.clock = clock
  }

  /** Starts the clock, when the program has started. Output that comes sooner is at zero. */
  begin(): void {
    this.origin = this.clock()
  }

  now(): number {
    return this.origin === undefined ? 0 : rounded(this.clock() - this.origin)
  }

  /** Adds a frame of this many bytes. Returns false, and adds nothing, if that would pass a limit. */
  add(frame: Frame, bytes = 0): boolean {
    if (this.frames.length >= this.maxFrames) this.hit("frames")
    if (bytes > this.bytesLeft) this.hit("bytes")
    if (this.limit !== undefined) return false
    this.bytesLeft -= bytes
    this.frames.push(frame)
    this.changed.fire()
    return true
  }

  /** Keeps as many whole characters as there is room for. */
  addOutput(data: Uint8Array): void {
    if (this.limit !== undefined) return
    const fits = data.length <= this.bytesLeft
    const length = fits ? data.length : wholeCharacters(data.subarray(0, this.bytesLeft))
    if (length > 0) this.add(dataFrame(this.now(), "output", Buffer.from(data.buffer, data.byteOffset, length)), length)
    if (!fits) this.hit("bytes")
  }

  /** Ends the recording. If several limits are hit, the first one is reported. */
  hit(limit: Limit): void {
    this.limit ??= limit
    this.changed.fire()
  }

  get limited(): Effect.Effect<void> {
    return this.changed.until(() => this.limit !== undefined)
  }

  /** Hands every frame to one consumer, in order. Frames are kept anyway, so a slow one does not hold up the program. */
  deliver(consume: (frame: Frame) => Effect.Effect<void>): Effect.Effect<never> {
    const one = (frame: Frame): Effect.Effect<void> =>
      Effect.map(consume(frame), () => {
        this.delivered++
        this.changed.fire()
      })
    return this.changed
      .until(() => this.delivered < this.frames.length)
      .pipe(
        Effect.flatMap(() => Effect.forEach(this.frames.slice(this.delivered), one, { discard: true })),
        Effect.forever,
      )
  }

  get allDelivered(): Effect.Effect<void> {
    return this.changed.until(() => this.delivered === this.frames.length)
  }
}
