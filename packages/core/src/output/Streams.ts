// A job's stdout and stderr, each kept exactly and by itself. This stores the start of each, for the result and for
// late readers, and passes new output to the present readers.
import { isAscii, isUtf8 } from "node:buffer"
import type { Steps } from "../common/steps.ts"
import type { OutputChunk, StreamName } from "../model/reading.ts"
import type { Result } from "../model/Result.ts"
import { Head } from "./buffers.ts"
import type { Piece } from "./Feed.ts"
import { Relay } from "./Relay.ts"
import { wholeCharacters } from "./text/boundaries.ts"

type Field = `${StreamName}${"" | "Bytes" | "OmittedBytes"}` | "redacted" | "lossy"

export type StreamSummary = Pick<Result, Field>

export interface Subscription {
  /** The output that came before the subscription. */
  readonly past: IterableIterator<OutputChunk>
  readonly relay: Relay<OutputChunk>
}

/** After this many changes from one stream to the other, a late reader gets the rest of the past one stream at a time. */
const mostTurns = 10_000
const largestChunk = 64 * 1024
const decodedAtOnce = 1024 * 1024

/** A character that the cap cut in two is omitted whole. */
const kept = (stream: Head): Buffer =>
  stream.omitted === 0 ? stream.bytes : stream.bytes.subarray(0, wholeCharacters(stream.bytes))

/** `turns` has, for each time that a stream was followed by the other, how long it was then. */
function* replay(
  bytes: Partial<Record<StreamName, Uint8Array>>,
  turns: ReadonlyArray<readonly [StreamName, number]>,
): IterableIterator<OutputChunk> {
  const given = { stdout: 0, stderr: 0 }
  for (const [stream, end] of [...turns, ["stdout", Infinity], ["stderr", Infinity]] as const) {
    for (
      let data;
      (data = bytes[stream]?.subarray(given[stream], Math.min(end, given[stream] + largestChunk)))?.length;
    ) {
      given[stream] += data.length
      yield { stream, data: new Uint8Array(data) }
    }
  }
}

export class Streams {
  /** The first bytes of each stream. When the job ends, the summary replaces them, since it has the same bytes. */
  private start: Record<StreamName, Head> | StreamSummary
  private readonly turns: Array<readonly [StreamName, number]> = []
  /** The start of each stream as text, and how many bytes that was made from. */
  private readonly decoded = { stdout: { text: "", length: 0 }, stderr: { text: "", length: 0 } }
  private last: StreamName | undefined
  private readonly readers = new Map<Relay<OutputChunk>, ReadonlyArray<StreamName>>()
  private redacted = 0
  private lossy = false
  private isEnding = false
  /** How much memory the summary takes. */
  heldBytes = 0

  constructor(streamBytes: number) {
    this.start = { stdout: new Head(streamBytes), stderr: new Head(streamBytes) }
  }

  append({ stream, exact: bytes, masks, lossy }: Piece): void {
    const { start, last = stream } = this
    this.redacted += masks
    this.lossy ||= lossy
    if (bytes.length === 0 || "redacted" in start) return
    if (last !== stream && this.turns.length < mostTurns) this.turns.push([last, start[last].bytes.length])
    this.last = stream
    start[stream].append(bytes)
    // A reader may run, and subscribe another, inside `append`. The new one has these bytes in its past.
    for (const [relay, names] of Array.from(this.readers)) {
      if (names.includes(stream)) relay.append({ stream, data: new Uint8Array(bytes) })
    }
  }

  /** Gives `undefined` if the first bytes of one of these streams are no longer all there. */
  subscribe(names: ReadonlyArray<StreamName>, brake: (behind: boolean) => void): Subscription | undefined {
    const { start } = this
    const isEnded = "redacted" in start
    if (names.some((name) => (isEnded ? start[`${name}OmittedBytes`] : start[name].omitted) > 0)) return undefined
    const bytesOf = (name: StreamName): Uint8Array =>
      isEnded ? (start[`${name}Bytes`] ?? Buffer.from(start[name])) : start[name].bytes
    const relay = new Relay<OutputChunk>(brake)
    if (isEnded) relay.end()
    else this.readers.set(relay, names)
    if (this.isEnding) relay.widen()
    return { relay, past: replay(Object.fromEntries(names.map((name) => [name, bytesOf(name)])), [...this.turns]) }
  }

  unsubscribe({ relay }: Subscription): void {
    this.readers.delete(relay)
    relay.end()
  }

  widen(): void {
    this.isEnding = true
    for (const relay of this.readers.keys()) relay.widen()
  }

  /** Whether a reader is slowing the job. */
  get isHeldUp(): boolean {
    return [...this.readers.keys()].some(({ isBehind }) => isBehind)
  }

  get hasReaders(): boolean {
    return this.readers.size > 0
  }

  /** Readers keep what they have yet to take. */
  end(): void {
    for (const relay of this.readers.keys()) relay.end()
    this.readers.clear()
  }

  /** Does most of the work of `summary` ahead, if the streams are long. */
  *decode(): Steps<void> {
    for (const name of ["stdout", "stderr"] as const) {
      const decoded = this.decoded[name]
      while (!("redacted" in this.start) && this.start[name].bytes.length > decoded.length + decodedAtOnce) {
        const part = this.start[name].bytes.subarray(decoded.length, decoded.length + decodedAtOnce)
        const length = wholeCharacters(part)
        decoded.text += part.toString("utf8", 0, length)
        decoded.length += length
        yield
      }
    }
  }

  /** Takes no more output, and gives up the buffers for the result's strings. */
  summary(withBytes: boolean): StreamSummary {
    if ("redacted" in this.start) return this.start
    const { stdout, stderr } = this.start
    const [out, err] = [kept(stdout), kept(stderr)]
    const invalid = !isUtf8(out) || !isUtf8(err)
    // A string that is not ASCII can take two bytes for each of its source's.
    for (const bytes of [out, err])
      this.heldBytes += bytes.length * ((isAscii(bytes) ? 1 : 2) + Number(withBytes || invalid))
    return (this.start = {
      stdout: this.decoded.stdout.text + out.toString("utf8", this.decoded.stdout.length),
      stderr: this.decoded.stderr.text + err.toString("utf8", this.decoded.stderr.length),
      stdoutOmittedBytes: stdout.omitted + stdout.bytes.length - out.length,
      stderrOmittedBytes: stderr.omitted + stderr.bytes.length - err.length,
      ...((withBytes || invalid) && { stdoutBytes: new Uint8Array(out), stderrBytes: new Uint8Array(err) }),
      redacted: this.redacted,
      lossy: this.lossy || invalid,
    })
  }
}
