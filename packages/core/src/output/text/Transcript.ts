// A result's `text`. It is kept in memory, so it does not depend on the log.
import { Head, noBytes, Tail } from "../buffers.ts"
import { type Excerpt, excerpt } from "./text.ts"

/** Escapes and redraws shrink when cleaned, so each end of `text` is made from this many times its final size. */
export const rawPerText = 8

export class Transcript {
  private readonly head: Head
  private readonly tail: Tail
  private readonly textBytes: number

  constructor(textBytes: number) {
    this.head = new Head(textBytes * rawPerText)
    this.tail = new Tail(textBytes * rawPerText)
    this.textBytes = textBytes
  }

  append(bytes: Buffer): void {
    const taken = this.head.append(bytes)
    this.tail.append(taken === bytes.length ? noBytes : bytes.subarray(taken))
  }

  summary(clean: (raw: string) => string): Excerpt {
    return excerpt({ head: this.head.bytes, gap: this.tail.omitted, tail: this.tail.bytes }, this.textBytes, clean)
  }
}
