// A result's `text`. It is kept in memory, so it does not depend on the log.
import { StringDecoder } from "node:string_decoder"
import { atOnce, inTurn, type Steps } from "../../model/steps.ts"
import { Tail } from "../buffers.ts"
import { firstCharacter } from "./boundaries.ts"
import { type Display, Excerpter, rawPerText } from "./Excerpter.ts"
import { movesBytes } from "./Renderer.ts"
import type { Excerpt } from "./text.ts"

/** With more than this many bytes still to render, the job is held up. */
const mostDue = 128 * 1024
/** On a terminal this many bytes wait for more, since rendering each key's echo by itself would slow the echo. */
const fewKeys = 64

/** Whether a chunk begins like a part of a progress display. */
const redraws = (bytes: Buffer): boolean => {
  const sample = bytes.toString("latin1", 0, 512)
  return /\r[^\r\n]|\x08|\x1b\[[\d;]*[AFGH]/.test(sample) && !/[\0-\x06\x10-\x1a]/.test(sample)
}

/**
 * Output that redraws is always rendered, since megabytes of it may leave only a few lines. Of other output only the
 * start and the end can be in the text, so its middle is counted and never looked at.
 */
export class Transcript {
  private readonly display: Display
  private readonly excerpter: Excerpter
  /** How much more output is rendered whether or not it redraws. */
  private headRoom: number
  /** The newest output, which is only rendered if the end or a redraw follows it. */
  private readonly recent: Tail
  /** What is to be rendered, in order. A number counts bytes that were skipped. */
  private readonly due: Array<Buffer | number> = []
  private dueBytes = 0
  private scheduled = false
  private readonly decoder = new StringDecoder()
  private readonly setBehind: (behind: boolean) => void

  constructor(display: Display, textBytes: number, setBehind: (behind: boolean) => void) {
    this.display = display
    this.excerpter = new Excerpter(display, textBytes, false)
    this.headRoom = textBytes * rawPerText
    this.recent = new Tail(this.headRoom)
    this.setBehind = setBehind
  }

  append(bytes: Buffer): void {
    const isRedraw = redraws(bytes)
    if (!isRedraw && (this.headRoom <= 0 || this.excerpter.hasHead)) return this.recent.append(bytes)
    if (!isRedraw) this.headRoom -= bytes.length
    this.queueRecent()
    this.queue(Buffer.from(bytes))
    if (this.display.size === undefined || this.dueBytes > fewKeys) this.schedule()
    if (this.dueBytes > mostDue) this.setBehind(true)
  }

  /** Counts bytes that it will never get. An excerpt has one gap, so the newest output before them falls into it. */
  skip(bytes: number): void {
    this.due.push(this.recent.omitted + this.recent.length + bytes)
    this.recent.clear()
  }

  /** The few bytes that wait for more were written for the size that the terminal has had so far. */
  prepareResize(): void {
    if (this.dueBytes <= fewKeys) while (this.due.length > 0) this.renderSlice()
  }

  /** Renders all that has been appended. */
  *catchUp(): Steps<void> {
    this.queueRecent()
    while (this.due.length > 0) yield this.renderSlice()
  }

  summary(): Excerpt {
    atOnce(this.catchUp())
    this.excerpter.write(this.decoder.end())
    return this.excerpter.finish()
  }

  private queue(bytes: Buffer): void {
    this.due.push(bytes)
    this.dueBytes += bytes.length
  }

  private queueRecent(): void {
    const { bytes, omitted } = this.recent
    if (bytes.length === 0) return
    const start = omitted > 0 ? firstCharacter(bytes) : 0
    this.due.push(omitted + start)
    this.queue(Buffer.from(bytes.subarray(start)))
    this.recent.clear()
  }

  private schedule(): void {
    if (this.scheduled) return
    this.scheduled = true
    inTurn(this.display, () => {
      this.renderSlice()
      return (this.scheduled = this.due.length > 0)
    })
  }

  private renderSlice(): void {
    const next = this.due.shift()
    if (typeof next === "number") this.excerpter.skip(next)
    else if (next !== undefined) {
      if (next.length > movesBytes) this.due.unshift(next.subarray(movesBytes))
      this.dueBytes -= Math.min(next.length, movesBytes)
      this.excerpter.write(this.decoder.write(next.subarray(0, movesBytes)))
    }
    if (this.due.length === 0) this.setBehind(false)
  }
}
