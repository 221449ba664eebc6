// Renders output of any length, and keeps only enough of the two ends of its text for an excerpt.
import { Head, Tail } from "../buffers.ts"
import { Renderer } from "./Renderer.ts"
import { textOf } from "./rows.ts"
import type { TerminalSize } from "../../model/options.ts"
import { type Excerpt, excerpt } from "./text.ts"

/** What is needed to show a job's output as text. */
export interface TextContext {
  /** The present size of the job's terminal, if it has one. */
  readonly size: TerminalSize | undefined
  /** Applying moves can join the parts of a secret, so rendered text is masked once more. */
  readonly mask: (text: string) => string
}

/** Escapes shrink when rendered, so an end of an excerpt is made from at least this many times its final size. */
export const rawPerText = 8

export class Excerpter {
  private renderer: Renderer
  private readonly head: Head
  private tail: Tail
  /** How many bytes lie between the head and what the tail was given. */
  private gap = 0
  private readonly context: TextContext
  private readonly limit: number

  constructor(context: TextContext, limit: number, renderer: Renderer = new Renderer(context.size)) {
    this.renderer = renderer
    this.head = new Head(2 * limit)
    this.tail = new Tail(2 * limit)
    this.context = context
    this.limit = limit
  }

  /** Whether more output can only change the excerpt's tail. */
  get hasHead(): boolean {
    return this.gap > 0 || this.head.omitted > 0
  }

  write(raw: string): void {
    const { size } = this.context
    if (size !== undefined) this.renderer.resize(size)
    this.renderer.write(raw)
    this.keep(textOf(this.renderer.takeSettled()))
  }

  /** Counts bytes that are not rendered. An excerpt has one gap, so what the tail had so far falls into it. */
  skip(bytes: number): void {
    if (bytes === 0) return
    this.keep(this.renderer.text)
    this.gap += this.tail.omitted + this.tail.bytes.length + bytes
    this.tail = new Tail(2 * this.limit)
    this.renderer = new Renderer(this.context.size, true)
  }

  finish(): Excerpt {
    this.keep(this.renderer.text)
    const { head, tail } = this
    return excerpt({ head: head.bytes, gap: this.gap + tail.omitted, tail: tail.bytes }, this.limit, this.context.mask)
  }

  private keep(text: string): void {
    if (text === "") return
    const bytes = Buffer.from(text)
    this.tail.append(this.gap > 0 ? bytes : bytes.subarray(this.head.append(bytes)))
  }
}
