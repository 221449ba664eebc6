// Where one job's output goes. Data goes to its streams, and display to its log, its text, its screen and its callbacks.
import { Effect } from "effect"
import type { OutputChunk, StreamName } from "../../model/reading.ts"
import type { Data, Feed } from "../../output/Feed.ts"
import type { Piece } from "../../output/redact/Masking.ts"
import type { LiveScreen } from "../../output/screen/LiveScreen.ts"
import type { Log } from "../../output/log/Log.ts"
import { Condition } from "../../model/Condition.ts"
import type { Readable } from "../../output/log/reads.ts"
import type { ChunkQueue } from "../../output/ChunkQueue.ts"
import type { Streams } from "../../output/Streams.ts"
import { yieldIfBusy } from "../../model/yieldIfBusy.ts"
import type { Size } from "../../output/text/Sheet.ts"
import type { Excerpt } from "../../output/text/text.ts"
import { Transcript } from "../../output/text/Transcript.ts"
import type { Timers } from "../Timer.ts"

export interface Sinks {
  readonly log: Log
  /** The cap on the text. */
  readonly textBytes: number
  readonly streams: Streams
  readonly screen: LiveScreen | undefined
  readonly relay: ChunkQueue<OutputChunk> | undefined
  /** Whether the relay's chunks may end within a character. */
  readonly isBinary: boolean
  /** Whether a program reads this stream as data, and nothing needs all of it for display. */
  readonly isOnlyData: (stream: StreamName) => boolean
}

export class Output implements Readable {
  readonly feed: Feed
  readonly streams: Streams
  readonly screen: LiveScreen | undefined
  readonly relay: ChunkQueue<OutputChunk> | undefined
  /** Fires on output, and when it is complete. */
  readonly changed = new Condition()
  /** Is lent each piece of output, before any fiber learns of it. */
  onOutput: ((bytes: Buffer) => void) | undefined
  complete = false
  bytes = 0
  /** How many secrets the display has masked. */
  masks = 0
  /** When the job last wrote, and when it last wrote, was written to or was resized. */
  lastOutputAt: number
  lastActivityAt: number
  /** When it last wrote, on the layer's clock. */
  idleSince: number
  private readonly isOnlyData: Sinks["isOnlyData"]
  private hasSkipped = false
  private readonly displayLog: Log
  private transcript: Transcript | undefined
  private readonly isBinary: boolean
  private textLength = 0
  private readonly timers: Timers

  constructor(feed: Feed, sinks: Sinks, timers: Timers) {
    this.feed = feed
    this.displayLog = sinks.log
    this.streams = sinks.streams
    this.screen = sinks.screen
    this.relay = sinks.relay
    this.isBinary = sinks.isBinary
    this.isOnlyData = sinks.isOnlyData
    this.transcript = new Transcript(this, sinks.textBytes, feed.makeBrake())
    this.timers = timers
    this.lastOutputAt = this.lastActivityAt = timers.time.now()
    this.idleSince = timers.layerTime.now()
    feed.connect({
      onData: (data) => this.onData(data),
      isOnlyData: sinks.isOnlyData,
      show: (piece) => this.show(piece),
      skip: (bytes) => this.skip(bytes),
    })
  }

  /** Whoever reads the log is looking, so it first gets the output that has waited for that. */
  get log(): Log {
    if (!this.complete) this.feed.unseen.show()
    return this.displayLog
  }

  /** Where the log ends. Only masks can make that differ from the count of bytes, so without secrets it need not look. */
  get cursor(): number {
    return this.feed.secrets.isEmpty ? this.displayLog.size + this.feed.unseen.length : this.log.size
  }

  /** False if the display has seen all of the data, with the same secrets, and found none. */
  get mayHoldSecret(): boolean {
    return this.masks > 0 || this.feed.masking.hasTypedSecrets || (this.hasSkipped && !this.feed.secrets.isEmpty)
  }

  readonly mask = (text: string): string => this.feed.secrets.redactAgain(text)

  get size(): Size | undefined {
    return this.screen?.size
  }

  /** About how much memory the ended job takes. Its screen's share falls soon after the end. */
  get heldBytes(): number {
    return 2 * this.textLength + this.streams.heldBytes + this.log.heldBytes + (this.screen?.heldBytes ?? 0)
  }

  /** Run this after the last output. It does in pieces what the job's ending would otherwise have to do in one step. */
  get prepareEnd(): Effect.Effect<void> {
    return Effect.gen({ self: this }, function* () {
      const { transcript, log, streams } = this
      if (transcript !== undefined) yield* transcript.catchUp
      while (log.joinNext()) yield* yieldIfBusy
      yield* streams.decode()
    })
  }

  /** Shows the few bytes that were held back because they could begin a secret. */
  letThrough(): void {
    this.feed.letThrough()
    this.changed.fire()
  }

  prepareResize(): void {
    this.transcript?.prepareResize()
  }

  touch(): void {
    this.lastActivityAt = this.timers.time.now()
  }

  /** Takes no more output, and gives up the transcript for its summary. */
  finish(): Excerpt | undefined {
    const { transcript } = this
    this.transcript = undefined
    this.complete = true
    const excerpt = transcript?.summary()
    this.textLength = excerpt?.text.length ?? 0
    return excerpt
  }

  private show({ stream, bytes, uncut, masks }: Piece): void {
    if (this.complete) return
    this.masks += masks
    if (bytes.length > 0) {
      // A person who waits for an echo gets it first. Fibers are woken only once the log has it too.
      this.screen?.append(bytes)
      this.transcript?.append(bytes)
      this.displayLog.append(bytes, !this.isOnlyData(stream))
      this.onOutput?.(bytes)
      this.screen?.wake()
    }
    const relayed = this.isBinary ? uncut : bytes
    if (relayed.length > 0) this.relay?.append({ stream, data: new Uint8Array(relayed) })
  }

  private skip(bytes: number): void {
    this.hasSkipped = true
    this.transcript?.skip(bytes)
    this.displayLog.skip(bytes)
  }

  private onData(data: Data): void {
    if (this.complete) return
    this.bytes += data.received
    this.lastOutputAt = this.lastActivityAt = this.timers.time.now()
    this.idleSince = this.timers.layerTime.now()
    this.streams.append(data)
    this.changed.fire()
  }
}
