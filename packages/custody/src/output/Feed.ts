// The first stage of all output. It passes a tree's bytes on twice: as they are, which is data, and masked, for display.
import type { StreamName } from "../model/reading.ts"
import { Masking, type Piece } from "./redact/Masking.ts"
import type { Secrets } from "./redact/Secrets.ts"
import { Unseen } from "./Unseen.ts"

export interface Source {
  readonly read: (onData: (bytes: Buffer) => void, onEnd: () => void) => void
  readonly pause: () => void
  readonly resume: () => void
}

/** Exact output. Its memory is reused after the call that gets it, so whoever keeps it must copy it. */
export interface Data {
  readonly stream: StreamName
  readonly bytes: Buffer
  /** How many bytes the process wrote to cause it. */
  readonly received: number
  /** Whether transcoding had to replace something. */
  readonly lossy: boolean
}

export interface Sink {
  /** Gets each chunk after the display has. */
  readonly onData: (data: Data) => void
  /** Whether a program reads this stream as data, so that its display can wait until somebody looks. */
  readonly isOnlyData: (stream: StreamName) => boolean
  readonly show: (piece: Piece) => void
  /** Counts bytes that the display will never get. */
  readonly skip: (bytes: number) => void
}

interface Channel {
  readonly stream: StreamName
  readonly source: Source
  readonly decoder: InstanceType<typeof TextDecoder> | undefined
  /** Whether any process can still write to it. */
  isOpen: boolean
}

/** It outlives its first job if that job's leftovers are adopted, so a secret stays masked across the change. */
export class Feed {
  readonly masking: Masking
  readonly unseen: Unseen
  private readonly channels: Array<Channel> = []
  /** Counts the sinks that there have been. */
  private turn = 0
  private readonly pausedBy = new Set<object>()
  private sink: Sink | undefined
  /** What has come while there was no sink. It is `undefined` once no sink will follow. */
  private waiting: Array<readonly [Channel, Buffer]> | undefined = []

  /** `allowance` is that of `Unseen`. */
  constructor(sources: ReadonlyMap<number, Source>, secrets: Secrets, encoding: string | undefined, allowance: number) {
    this.masking = new Masking(secrets, (piece) => this.sink?.show(piece))
    this.unseen = new Unseen(this.masking, allowance, (bytes) => this.sink?.skip(bytes))
    for (const [fd, source] of sources) {
      const decoder = encoding === undefined ? undefined : new TextDecoder(encoding)
      const channel: Channel = { stream: fd === 2 ? "stderr" : "stdout", source, decoder, isOpen: true }
      this.channels.push(channel)
      source.read(
        (raw) => this.receive(channel, raw),
        () => void (channel.isOpen = false),
      )
    }
  }

  get secrets(): Secrets {
    return this.masking.secrets
  }

  /** Sends this sink all that no other sink has had. */
  connect(sink: Sink): void {
    this.sink = sink
    for (const [channel, raw] of this.waiting?.splice(0) ?? []) this.receive(channel, raw)
  }

  /**
   * Flushes held bytes to the sink and removes it. Later output waits for the next sink, and the old sink's readers no
   * longer pause the job. The start of a secret is masked if a process could still write its rest.
   */
  disconnect(): void {
    for (const channel of this.channels) {
      if (!channel.isOpen) this.flushDecoder(channel)
      this.unseen.show()
      this.masking.flush(channel.stream, channel.isOpen)
    }
    this.sink = undefined
    this.turn++
    for (const reader of this.pausedBy) this.setBehind(reader, false)
  }

  /** Passes on whatever is still held, and drops the sink for good. */
  end(isCutOff: boolean): void {
    for (const channel of this.channels) {
      this.flushDecoder(channel)
      this.unseen.show()
      this.masking.flush(channel.stream, isCutOff)
    }
    this.sink = this.waiting = undefined
  }

  /** Gives a reader a function by which to say that it is behind. The writers block for as long as any reader is. */
  makeBrake(): (behind: boolean) => void {
    const reader = { turn: this.turn }
    return (behind) => this.setBehind(reader, behind && reader.turn === this.turn)
  }

  get paused(): boolean {
    return this.pausedBy.size > 0
  }

  /** The streams to which some process can still write. */
  get openStreams(): ReadonlyArray<StreamName> {
    return this.channels.filter(({ isOpen }) => isOpen).map(({ stream }) => stream)
  }

  /** Whether a pause in the output could let a few bytes through that might begin a secret. */
  get canLetThrough(): boolean {
    return this.masking.canLetThrough || (this.unseen.length > 0 && !this.secrets.isEmpty)
  }

  letThrough(): void {
    this.unseen.show()
    this.masking.letThrough()
  }

  private setBehind(reader: object, behind: boolean): void {
    const before = this.paused
    if (behind) this.pausedBy.add(reader)
    else if (before) this.pausedBy.delete(reader)
    if (before !== this.paused) for (const { source } of this.channels) source[this.paused ? "pause" : "resume"]()
  }

  private flushDecoder({ stream, decoder }: Channel): void {
    const rest = decoder?.decode() ?? ""
    if (rest !== "") this.pass({ stream, bytes: Buffer.from(rest), received: 0, lossy: true })
  }

  private receive(channel: Channel, raw: Buffer): void {
    if (this.sink === undefined) return void this.waiting?.push([channel, Buffer.from(raw)])
    const text = channel.decoder?.decode(raw, { stream: true })
    const bytes = text === undefined ? raw : Buffer.from(text)
    this.pass({ stream: channel.stream, bytes, received: raw.length, lossy: text?.includes("\uFFFD") ?? false })
  }

  private pass(data: Data): void {
    const { sink } = this
    if (sink?.isOnlyData(data.stream)) this.unseen.append(data.stream, data.bytes)
    else {
      this.unseen.show()
      this.masking.push(data.stream, data.bytes)
    }
    sink?.onData(data)
  }
}
