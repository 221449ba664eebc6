// A result's `text`. It is kept in memory, so it does not depend on the log.
import { StringDecoder } from "node:string_decoder"
import { Effect } from "../../effect.ts"
import { yieldIfBusy } from "../../model/yieldIfBusy.ts"
import { Tail } from "../buffers.ts"
import { ChunkQueue } from "../ChunkQueue.ts"
import { firstCharacter } from "./boundaries.ts"
import { type TextContext, Excerpter, rawPerText } from "./Excerpter.ts"
import { movesBytes } from "./Renderer.ts"
import type { Excerpt } from "./text.ts"

/**
 * Up to this many bytes wait for more output, or for the job's end. So the echo of a key costs no rendering, and jobs
 * with little output end in the order of their exits, since none of them yields.
 */
const fewBytes = 512

/** Whether a chunk begins like a part of a progress display. */
const redraws = (bytes: Buffer): boolean => {
  const sample = bytes.toString("latin1", 0, 512)
  return /\r[^\r\n]|\x08|\x1b\[[\d;]*[AFGH]/.test(sample) && !/[\0-\x06\x10-\x1a]/.test(sample)
}

/**
 * Output that redraws is always rendered, since megabytes of it may leave only a few lines. Of other output only the
 * start and the end can be in the text, so its middle is only counted.
 */
export class Transcript {
  private readonly context: TextContext
  private readonly excerpter: Excerpter
  /** How much more output is rendered whether or not it redraws. */
  private headRoom: number
  /** The newest output, which is only rendered if the end or a redraw follows it. */
  private readonly recent: Tail
  /** What is to be rendered. An empty chunk with `skipped` stands for that many bytes that are left out. */
  private readonly queue: ChunkQueue<{ readonly data: Uint8Array; readonly skipped?: number }>
  private isRendering = false
  private readonly decoder = new StringDecoder()

  constructor(context: TextContext, textBytes: number, setBehind: (behind: boolean) => void) {
    this.context = context
    this.excerpter = new Excerpter(context, textBytes)
    this.headRoom = textBytes * rawPerText
    this.recent = new Tail(this.headRoom)
    this.queue = new ChunkQueue(setBehind, 128 * 1024)
  }

  append(bytes: Buffer): void {
    const isRedraw = redraws(bytes)
    if (!isRedraw && (this.headRoom <= 0 || this.excerpter.hasHead)) return this.recent.append(bytes)
    if (!isRedraw) this.headRoom -= bytes.length
    this.queueRecent()
    this.queue.append({ data: Buffer.from(bytes) })
    if (this.isRendering || this.queue.bytes <= fewBytes) return
    this.isRendering = true
    // Nobody awaits this fiber. It holds no resource, and ends as soon as the queue is empty.
    Effect.runFork(Effect.gen(() => this.renderQueue()))
  }

  /** Counts bytes that it will never get. An excerpt has one gap, so the newest output before them falls into it. */
  skip(bytes: number): void {
    this.queue.append({ data: new Uint8Array(), skipped: this.recent.omitted + this.recent.length + bytes })
    this.recent.clear()
  }

  /** Renders the few bytes that wait for more, since they were written for the terminal's present size. */
  prepareResize(): void {
    if (this.queue.bytes <= fewBytes) while (this.queue.pending > 0) this.renderSlice()
  }

  /** Call this after the last output, so that `summary` has little left to render. */
  get catchUp(): Effect.Effect<void> {
    return Effect.suspend(() => {
      this.queueRecent()
      return this.queue.bytes <= fewBytes ? Effect.void : Effect.gen(() => this.renderQueue())
    })
  }

  summary(): Excerpt {
    this.queueRecent()
    while (this.queue.pending > 0) this.renderSlice()
    this.excerpter.write(this.decoder.end())
    return this.excerpter.finish()
  }

  private queueRecent(): void {
    const { bytes, omitted } = this.recent
    if (bytes.length === 0) return
    const start = omitted > 0 ? firstCharacter(bytes) : 0
    this.queue.append({ data: new Uint8Array(), skipped: omitted + start })
    this.queue.append({ data: Buffer.from(bytes.subarray(start)) })
    this.recent.clear()
  }

  private *renderQueue(): Effect.fn.Return<void> {
    while (this.queue.pending > 0) {
      yield* yieldIfBusy
      this.renderSlice()
    }
    this.isRendering = false
  }

  private renderSlice(): void {
    const { first } = this.queue
    if (first === undefined) return
    this.excerpter.skip(first.skipped ?? 0)
    this.excerpter.write(this.decoder.write(first.data.subarray(0, movesBytes)))
    this.queue.advance(movesBytes)
  }
}
