// The first stage of all output: a tree's raw bytes become redacted UTF-8.
import { Effect } from "effect"
import type { Refused } from "../model/errors.ts"
import type { StreamName } from "../model/reading.ts"
import { wholeCharacters } from "./text/boundaries.ts"
import { noBytes } from "./buffers.ts"
import { Redactor } from "./redact/Redactor.ts"
import { Secrets } from "./redact/Secrets.ts"
import { echoMillis, partsOf, TypedSecrets } from "./redact/TypedSecrets.ts"

export interface Source {
  readonly read: (onData: (bytes: Buffer) => void, onEnd: () => void) => void
  readonly pause: () => void
  readonly resume: () => void
}

export interface Piece {
  readonly stream: StreamName
  /**
   * Possibly empty, and cut only between characters. Its memory is reused after the sink returns, so a sink must copy
   * what it keeps.
   */
  readonly bytes: Buffer
  /**
   * The same stream cut anywhere, for readers that must not wait for the rest of a character. Its memory is reused too.
   */
  readonly exact: Buffer
  /** How many bytes the process wrote to cause this piece. */
  readonly received: number
  readonly masks: number
  /** Whether transcoding had to replace something. */
  readonly lossy: boolean
}

interface Channel {
  readonly stream: StreamName
  readonly source: Source
  readonly decoder: InstanceType<typeof TextDecoder> | undefined
  readonly redactor: Redactor
  /** The start of a character. Passed on at once, it could be split by the other stream. */
  partial: Buffer
  /** Whether any process can still write to it. */
  isOpen: boolean
}

/** It outlives its first job if that job's leftovers are adopted, so a secret stays masked across the change. */
export class Feed {
  secrets: Secrets
  private typed: TypedSecrets | undefined
  /** The fragments of the last secret answer, which are masked for `echoMillis` from the first output after it. */
  private parts: { readonly secrets: Secrets; until?: number } | undefined
  private readonly channels: Array<Channel> = []
  /** Counts the sinks that there have been. */
  private turn = 0
  private readonly pausedBy = new Set<object>()
  private sink: ((piece: Piece) => void) | undefined
  /** What has come while there was no sink. */
  private readonly waiting: Array<Piece> = []

  constructor(sources: ReadonlyMap<number, Source>, secrets: Secrets, encoding: string | undefined) {
    this.secrets = secrets
    for (const [fd, source] of sources) {
      const decoder = encoding === undefined ? undefined : new TextDecoder(encoding)
      const stream = fd === 2 ? "stderr" : "stdout"
      const channel: Channel = {
        stream,
        source,
        decoder,
        redactor: new Redactor(secrets),
        partial: noBytes,
        isOpen: true,
      }
      this.channels.push(channel)
      source.read(
        (raw) => this.receive(channel, raw),
        () => void (channel.isOpen = false),
      )
    }
  }

  /** Sends this sink all that no other sink has had. */
  connect(sink: (piece: Piece) => void): void {
    for (const piece of this.waiting.splice(0)) sink(piece)
    this.sink = sink
  }

  /**
   * Flushes held bytes to the sink and removes it. Later output waits for the next sink, and the old sink's readers no
   * longer pause the job. The start of a secret is masked if a process could still write its rest.
   */
  disconnect(): void {
    for (const channel of this.channels) {
      if (!channel.isOpen) this.flushDecoder(channel)
      this.flush(channel, channel.isOpen)
    }
    this.sink = undefined
    this.turn++
    for (const reader of this.pausedBy) this.setBehind(reader, false)
  }

  addSecret(secret: string): Effect.Effect<void, Refused> {
    const typed = (this.typed ??= new TypedSecrets(this.secrets))
    return Effect.map(typed.add(secret), () => this.use(typed.all.and(this.parts?.secrets)))
  }

  /**
   * Masks the fragments of a secret for as long as it may be echoed. If they stayed masked, they would hit other text,
   * and so reveal the secret.
   */
  maskParts(secret: string): Effect.Effect<void> {
    return Effect.map(Effect.orDie(Secrets.none.including(partsOf(secret))), (secrets) => {
      this.parts = { secrets }
      this.use((this.typed?.all ?? this.secrets).and(secrets))
    })
  }

  private use(secrets: Secrets): void {
    this.secrets = secrets
    for (const { redactor } of this.channels) redactor.secrets = secrets
  }

  /** Gives a reader a function by which to say that it is behind. The writers block for as long as any reader is. */
  makeBrake(): (behind: boolean) => void {
    const reader = { turn: this.turn }
    return (behind) => this.setBehind(reader, behind && reader.turn === this.turn)
  }

  private setBehind(reader: object, behind: boolean): void {
    const before = this.paused
    if (behind) this.pausedBy.add(reader)
    else this.pausedBy.delete(reader)
    if (before !== this.paused) for (const { source } of this.channels) source[this.paused ? "pause" : "resume"]()
  }

  get paused(): boolean {
    return this.pausedBy.size > 0
  }

  /** The streams to which some process can still write. */
  get openStreams(): ReadonlyArray<StreamName> {
    return this.channels.filter(({ isOpen }) => isOpen).map(({ stream }) => stream)
  }

  get canLetThrough(): boolean {
    return this.channels.some(({ redactor }) => redactor.canLetThrough)
  }

  letThrough(): void {
    for (const channel of this.channels) this.emit(channel, (redactor) => redactor.letThrough())
  }

  /** Passes on whatever is still held, and drops the sink. */
  end(cutOff: boolean): void {
    for (const channel of this.channels) {
      this.flushDecoder(channel)
      this.flush(channel, cutOff)
    }
    this.sink = () => {}
  }

  private flushDecoder(channel: Channel): void {
    const rest = Buffer.from(channel.decoder?.decode() ?? "")
    if (rest.length > 0) this.emit(channel, (redactor) => redactor.push(rest), 0, true)
  }

  private flush(channel: Channel, cutOff: boolean): void {
    this.emit(channel, (redactor) => redactor.end(cutOff))
    const { stream, partial } = channel
    channel.partial = noBytes
    if (partial.length > 0) this.pass({ stream, bytes: partial, exact: noBytes, received: 0, masks: 0, lossy: false })
  }

  private pass(piece: Piece): void {
    if (this.sink === undefined)
      this.waiting.push({ ...piece, bytes: Buffer.from(piece.bytes), exact: Buffer.from(piece.exact) })
    else this.sink(piece)
  }

  private receive(channel: Channel, raw: Buffer): void {
    if (this.parts !== undefined && performance.now() > (this.parts.until ??= performance.now() + echoMillis)) {
      this.parts = undefined
      this.use(this.typed?.all ?? this.secrets)
    }
    const text = channel.decoder?.decode(raw, { stream: true })
    const utf8 = text === undefined ? raw : Buffer.from(text)
    this.emit(channel, (redactor) => redactor.push(utf8), raw.length, text?.includes("\uFFFD"))
  }

  private emit(channel: Channel, step: (redactor: Redactor) => Buffer, received = 0, lossy = false): void {
    const { stream, redactor, partial } = channel
    const before = redactor.count
    const safe = step(redactor)
    if (safe.length === 0 && received === 0) return
    const bytes = partial.length === 0 ? safe : Buffer.concat([partial, safe])
    const whole = wholeCharacters(bytes)
    channel.partial = whole === bytes.length ? noBytes : Buffer.from(bytes.subarray(whole))
    this.pass({ stream, bytes: bytes.subarray(0, whole), exact: safe, received, masks: redactor.count - before, lossy })
  }
}
