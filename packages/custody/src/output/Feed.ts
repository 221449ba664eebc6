// The first stage of all output. It passes a tree's bytes on twice: unchanged as data, and masked for display.
import type { StreamName } from "../model/reading.ts"
import { Masking, type MaskedChunk } from "./redact/Masking.ts"
import type { Secrets } from "./redact/Secrets.ts"
import { DeferredDisplay } from "./DeferredDisplay.ts"

export interface ByteSource {
  readonly read: (onData: (bytes: Buffer) => void, onEnd: () => void) => void
  readonly pause: () => void
  readonly resume: () => void
}

/** Exact output. Its memory is reused after the call that gets it, so whoever keeps it must copy it. */
export interface DataChunk {
  readonly stream: StreamName
  readonly bytes: Buffer
  /** How many bytes the process wrote to cause it. */
  readonly received: number
  /** Whether transcoding had to replace something. */
  readonly lossy: boolean
}

export interface FeedSink {
  /** Is called with each chunk, after the display has been given it. */
  readonly onData: (data: DataChunk) => void
  /** Whether a program reads this stream as data, so that its display can wait until somebody looks. */
  readonly isOnlyData: (stream: StreamName) => boolean
  readonly show: (chunk: MaskedChunk) => void
  /** Counts bytes that the display will never get. */
  readonly skip: (bytes: number) => void
}

interface FeedInput {
  readonly stream: StreamName
  readonly source: ByteSource
  readonly decoder: InstanceType<typeof TextDecoder> | undefined
  /** Whether any process can still write to it. */
  isOpen: boolean
}

/** A feed outlives its first job if that job's leftovers are adopted, so a secret stays masked across the change. */
export class Feed {
  readonly masking: Masking
  readonly deferred: DeferredDisplay
  private readonly inputs: Array<FeedInput> = []
  /** Goes up whenever a sink is removed, so that the readers of an old sink cannot pause the job. */
  private generation = 0
  private readonly pausedBy = new Set<object>()
  private sink: FeedSink | undefined
  /** The output that arrived while there was no sink. It is `undefined` once no sink will follow. */
  private waiting: Array<readonly [FeedInput, Buffer]> | undefined = []

  /** `allowance` is passed to `DeferredDisplay`. */
  constructor(
    sources: ReadonlyMap<number, ByteSource>,
    secrets: Secrets,
    encoding: string | undefined,
    allowance: number,
  ) {
    this.masking = new Masking(secrets, (chunk) => this.sink?.show(chunk))
    this.deferred = new DeferredDisplay(this.masking, allowance, (bytes) => this.sink?.skip(bytes))
    for (const [fd, source] of sources) {
      const decoder = encoding === undefined ? undefined : new TextDecoder(encoding)
      const input: FeedInput = { stream: fd === 2 ? "stderr" : "stdout", source, decoder, isOpen: true }
      this.inputs.push(input)
      source.read(
        (raw) => this.receive(input, raw),
        () => void (input.isOpen = false),
      )
    }
  }

  get secrets(): Secrets {
    return this.masking.secrets
  }

  /** Sets the sink, and sends it the output that has waited for one. */
  connect(sink: FeedSink): void {
    this.sink = sink
    for (const [input, raw] of this.waiting?.splice(0) ?? []) this.receive(input, raw)
  }

  /**
   * Flushes held bytes to the sink and removes it. Later output waits for the next sink, and the old sink's readers no
   * longer pause the job. The start of a secret is masked if a process could still write its rest.
   */
  disconnect(): void {
    for (const input of this.inputs) {
      if (!input.isOpen) this.flushDecoder(input)
      this.deferred.show()
      this.masking.flush(input.stream, input.isOpen)
    }
    this.sink = undefined
    this.generation++
    for (const reader of this.pausedBy) this.setBehind(reader, false)
  }

  /** Passes on whatever is still held, and drops the sink for good. */
  end(isCutOff: boolean): void {
    for (const input of this.inputs) {
      this.flushDecoder(input)
      this.deferred.show()
      this.masking.flush(input.stream, isCutOff)
    }
    this.sink = this.waiting = undefined
  }

  /** Returns a function with which one reader reports that it is behind. The job is paused while any reader is. */
  backpressure(): (behind: boolean) => void {
    const reader = { generation: this.generation }
    return (behind) => this.setBehind(reader, behind && reader.generation === this.generation)
  }

  get paused(): boolean {
    return this.pausedBy.size > 0
  }

  /** The streams to which some process can still write. */
  get openStreams(): ReadonlyArray<StreamName> {
    return this.inputs.filter(({ isOpen }) => isOpen).map(({ stream }) => stream)
  }

  /** Whether a few bytes that might begin a secret are held back, which a pause in the output would release. */
  get canLetThrough(): boolean {
    return this.masking.canLetThrough || (this.deferred.length > 0 && !this.secrets.isEmpty)
  }

  letThrough(): void {
    this.deferred.show()
    this.masking.letThrough()
  }

  private setBehind(reader: object, behind: boolean): void {
    const before = this.paused
    if (behind) this.pausedBy.add(reader)
    else if (before) this.pausedBy.delete(reader)
    if (before !== this.paused) for (const { source } of this.inputs) source[this.paused ? "pause" : "resume"]()
  }

  private flushDecoder({ stream, decoder }: FeedInput): void {
    const rest = decoder?.decode() ?? ""
    if (rest !== "") this.pass({ stream, bytes: Buffer.from(rest), received: 0, lossy: true })
  }

  private receive(input: FeedInput, raw: Buffer): void {
    if (this.sink === undefined) return void this.waiting?.push([input, Buffer.from(raw)])
    const text = input.decoder?.decode(raw, { stream: true })
    const bytes = text === undefined ? raw : Buffer.from(text)
    this.pass({ stream: input.stream, bytes, received: raw.length, lossy: text?.includes("\uFFFD") ?? false })
  }

  private pass(data: DataChunk): void {
    const { sink } = this
    if (sink?.isOnlyData(data.stream)) this.deferred.append(data.stream, data.bytes)
    else {
      this.deferred.show()
      this.masking.push(data.stream, data.bytes)
    }
    sink?.onData(data)
  }
}
