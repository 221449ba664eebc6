// A job's stdout and stderr as exact data. This stores the start of each, for the result and for late readers, and
// passes new output to the present readers.
import type { Effect } from "../effect.ts"
import { Condition } from "../model/Condition.ts"
import type { OutputChunk, StreamName } from "../model/reading.ts"
import type { Result } from "../model/Result.ts"
import type { DataChunk } from "./Feed.ts"
import { ChunkQueue } from "./ChunkQueue.ts"
import { StreamStart } from "./StreamStart.ts"

export type StreamSummary = Pick<Result, `${StreamName}${"" | "Bytes" | "OmittedBytes"}` | "lossy">

export interface Subscription {
  /** The output that came before the subscription. */
  readonly past: IterableIterator<OutputChunk>
  readonly queue: ChunkQueue<OutputChunk>
}

/** After this many switches from one stream to the other, a late reader gets the rest one stream at a time. */
const mostSwitches = 10_000
const largestChunk = 64 * 1024

/**
 * Gives the stored bytes in their order of arrival. `switches` has the length of a stream each time the other followed
 * it.
 */
function* replay(
  parts: Partial<Record<StreamName, Array<string | Buffer>>>,
  switches: ReadonlyArray<readonly [StreamName, number]>,
): IterableIterator<OutputChunk> {
  const given = { stdout: 0, stderr: 0 }
  for (const [stream, end] of [...switches, ["stdout", Infinity], ["stderr", Infinity]] as const) {
    const unread = parts[stream] ?? []
    for (let part; given[stream] < end && (part = unread.shift()) !== undefined;) {
      const bytes = typeof part === "string" ? Buffer.from(part) : part
      const data = bytes.subarray(0, Math.min(end - given[stream], largestChunk))
      if (data.length < bytes.length) unread.unshift(bytes.subarray(data.length))
      given[stream] += data.length
      if (data.length > 0) yield { stream, data: new Uint8Array(data) }
    }
  }
}

export class Streams {
  /**
   * The first bytes of each stream. When the job ends, a stream that is whole is freed here, since the summary has it
   * too.
   */
  private readonly start: Record<StreamName, StreamStart | undefined>
  private final: StreamSummary | undefined
  private readonly switches: Array<readonly [StreamName, number]> = []
  private last: StreamName | undefined
  /** This array is replaced and never changed, since a reader may run inside `append` and subscribe another. */
  private readers: ReadonlyArray<{
    readonly queue: ChunkQueue<OutputChunk>
    readonly names: ReadonlyArray<StreamName>
  }> = []
  private lossy = false
  private isEnding = false
  /** How much memory the summary takes. */
  heldBytes = 0
  /** Fires when a reader has come. */
  readonly subscribed = new Condition()

  constructor(streamBytes: number) {
    this.start = { stdout: new StreamStart(streamBytes), stderr: new StreamStart(streamBytes) }
  }

  append({ stream, bytes, lossy }: DataChunk): void {
    const { start, last = stream } = this
    this.lossy ||= lossy
    if (bytes.length === 0 || this.final !== undefined) return
    if (last !== stream && this.switches.length < mostSwitches) this.switches.push([last, start[last]?.length ?? 0])
    this.last = stream
    // A stream that has a reader may well pass its cap, and then no text is wanted.
    start[stream]?.append(bytes, !this.hasReader(stream))
    for (const { queue, names } of this.readers) {
      if (names.includes(stream)) queue.append({ stream, data: new Uint8Array(bytes) })
    }
  }

  /** What is kept of a stream. */
  bytesOf(name: StreamName): Buffer {
    const head = this.start[name]
    const bytes = this.final?.[`${name}Bytes`]
    if (head !== undefined) return head.bytes
    return bytes === undefined ? Buffer.from(this.final?.[name] ?? "") : Buffer.from(bytes.buffer, 0, bytes.length)
  }

  /** Gives `undefined` if the first bytes of one of these streams are no longer all there. */
  subscribe(names: ReadonlyArray<StreamName>, setBehind: (behind: boolean) => void): Subscription | undefined {
    if (names.some((name) => this.isCapped(name))) return undefined
    const queue = new ChunkQueue<OutputChunk>(setBehind)
    if (this.final === undefined) this.readers = [...this.readers, { queue, names }]
    else queue.end()
    if (this.isEnding) queue.widen()
    const parts = Object.fromEntries(names.map((name) => [name, this.start[name]?.parts ?? [this.bytesOf(name)]]))
    const past = replay(parts, [...this.switches])
    this.subscribed.fire()
    return { queue, past }
  }

  unsubscribe({ queue }: Subscription): void {
    this.readers = this.readers.filter((reader) => reader.queue !== queue)
    queue.end()
  }

  widen(): void {
    this.isEnding = true
    for (const { queue } of this.readers) queue.widen()
  }

  hasReader(name: StreamName): boolean {
    return this.readers.some(({ names }) => names.includes(name))
  }

  isCapped(name: StreamName): boolean {
    return (this.start[name]?.omitted ?? 0) > 0
  }

  /** Ends every subscription. Its reader can still take what is queued. */
  end(): void {
    for (const { queue } of this.readers) queue.end()
    this.readers = []
  }

  /** Decodes long streams in pieces, so that `summary` has little left to do. */
  *decode(): Effect.fn.Return<void> {
    for (const start of Object.values(this.start)) if (start !== undefined) yield* start.decode()
  }

  /**
   * Ends the streams, and returns their fields of the result. A stream that passed its cap is empty there, since nobody
   * may read it as data.
   */
  summary(withBytes: boolean): StreamSummary {
    if (this.final !== undefined) return this.final
    const isValid = Object.values(this.start).every((start) => start?.isText)
    const close = (name: StreamName): { text: string; omitted: number; bytes: Uint8Array | undefined } => {
      const start = this.start[name] ?? new StreamStart(0)
      this.heldBytes += start.heldBytes
      if (start.omitted > 0) return { text: "", omitted: start.missing, bytes: undefined }
      const copy = withBytes || !isValid ? new Uint8Array(start.bytes) : undefined
      this.heldBytes += copy?.length ?? 0
      this.start[name] = undefined
      return { text: start.text, omitted: 0, bytes: copy }
    }
    const [out, err] = [close("stdout"), close("stderr")]
    return (this.final = {
      stdout: out.text,
      stderr: err.text,
      stdoutOmittedBytes: out.omitted,
      stderrOmittedBytes: err.omitted,
      ...(out.bytes && { stdoutBytes: out.bytes }),
      ...(err.bytes && { stderrBytes: err.bytes }),
      lossy: this.lossy || !isValid,
    })
  }
}
