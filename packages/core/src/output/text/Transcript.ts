// What a result says about a job's output. It is kept in memory, so it does not depend on the log.
import { isUtf8 } from "node:buffer"
import { wholeCharacters } from "./boundaries.ts"
import { Head, noBytes, Tail } from "../buffers.ts"
import type { Piece } from "../Feed.ts"
import { type Excerpt, excerpt } from "./text.ts"

export interface TranscriptLimits {
  readonly textBytes: number
  readonly streamBytes: number
}

export interface Summary extends Excerpt {
  readonly stdout: string
  readonly stderr: string
  readonly stdoutOmittedBytes: number
  readonly stderrOmittedBytes: number
  readonly stdoutBytes?: Uint8Array
  readonly stderrBytes?: Uint8Array
  readonly redacted: number
  readonly lossy: boolean
}

/** Escapes and redraws shrink when cleaned, so each end of `text` is made from this many times its final size. */
export const rawPerText = 8

/** A character that the cap cut in two is omitted whole. */
const kept = (stream: Head): Buffer =>
  stream.omitted === 0 ? stream.bytes : stream.bytes.subarray(0, wholeCharacters(stream.bytes))

export class Transcript {
  private readonly streams: { readonly stdout: Head; readonly stderr: Head }
  private readonly head: Head
  private readonly tail: Tail
  private readonly textBytes: number
  private redacted = 0
  private lossy = false

  constructor({ textBytes, streamBytes }: TranscriptLimits) {
    this.streams = { stdout: new Head(streamBytes), stderr: new Head(streamBytes) }
    this.head = new Head(textBytes * rawPerText)
    this.tail = new Tail(textBytes * rawPerText)
    this.textBytes = textBytes
  }

  append({ stream, bytes, masks, lossy }: Piece): void {
    this.streams[stream].append(bytes)
    const taken = this.head.append(bytes)
    this.tail.append(taken === bytes.length ? noBytes : bytes.subarray(taken))
    this.redacted += masks
    this.lossy ||= lossy
  }

  summary(withBytes: boolean, clean: (raw: string) => string): Summary {
    const { stdout, stderr } = this.streams
    const [out, err] = [kept(stdout), kept(stderr)]
    const invalid = !isUtf8(out) || !isUtf8(err)
    return {
      stdout: out.toString(),
      stderr: err.toString(),
      ...excerpt({ head: this.head.bytes, gap: this.tail.omitted, tail: this.tail.bytes }, this.textBytes, clean),
      stdoutOmittedBytes: stdout.omitted + stdout.bytes.length - out.length,
      stderrOmittedBytes: stderr.omitted + stderr.bytes.length - err.length,
      ...((withBytes || invalid) && { stdoutBytes: new Uint8Array(out), stderrBytes: new Uint8Array(err) }),
      redacted: this.redacted,
      lossy: this.lossy || invalid,
    }
  }
}
