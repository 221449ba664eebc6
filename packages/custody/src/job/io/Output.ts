// Where one job's output goes. Data goes to its streams, and display to its log, its text, its screen and its callbacks.
import { Effect } from "../../effect.ts"
import type { OutputChunk, StreamName } from "../../model/reading.ts"
import type { DataChunk, Feed } from "../../output/Feed.ts"
import type { MaskedChunk } from "../../output/redact/Masking.ts"
import type { LiveScreen } from "../../output/screen/LiveScreen.ts"
import type { Log } from "../../output/log/Log.ts"
import { Condition } from "../../model/Condition.ts"
import type { LogSource } from "../../output/log/reads.ts"
import type { ChunkQueue } from "../../output/ChunkQueue.ts"
import type { Streams } from "../../output/Streams.ts"
import { yieldIfBusy } from "../../model/yieldIfBusy.ts"
import type { TerminalSize } from "../../model/options.ts"
import type { Excerpt } from "../../output/text/text.ts"
import { Transcript } from "../../output/text/Transcript.ts"
import type { Timers } from "../Timer.ts"

export interface Sinks {
  readonly log: Log
  /** The cap on the text. */
  readonly textBytes: number
  readonly streams: Streams
  readonly screen: LiveScreen | undefined
  /** A job can get its callbacks after its start. */
  readonly callbackQueue: () => ChunkQueue<OutputChunk> | undefined
  /** Whether the callbacks' chunks may end within a character. */
  readonly isBinary: boolean
  /** Whether a program reads this stream as data, and nothing needs all of it for display. */
  readonly isOnlyData: (stream: StreamName) => boolean
}

export class Output implements LogSource {
  readonly feed: Feed
  readonly streams: Streams
  readonly screen: LiveScreen | undefined
  /** Fires on output, and when it is complete. */
  readonly changed = new Condition()
  /** Is called with each chunk of display before any fiber learns of it. It must copy what it keeps. */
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
  private readonly findCallbackQueue: Sinks["callbackQueue"]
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
    this.findCallbackQueue = sinks.callbackQueue
    this.isBinary = sinks.isBinary
    this.isOnlyData = sinks.isOnlyData
    this.transcript = new Transcript(this, sinks.textBytes, feed.backpressure())
    this.timers = timers
    this.lastOutputAt = this.lastActivityAt = timers.time.now()
    this.idleSince = timers.layerTime.now()
    feed.connect({
      onData: (data) => this.onData(data),
      isOnlyData: sinks.isOnlyData,
      show: (chunk) => this.show(chunk),
      skip: (bytes) => this.skip(bytes),
    })
  }

  get callbackQueue(): ChunkQueue<OutputChunk> | undefined {
    return this.findCallbackQueue()
  }

  /** Reading this first brings the log up to date with any deferred output. */
  get log(): Log {
    if (!this.complete) this.feed.deferred.show()
    return this.displayLog
  }

  /** Where the log ends. Without secrets that follows from the count of bytes, so deferred output can stay deferred. */
  get cursor(): number {
    return this.feed.secrets.isEmpty ? this.displayLog.size + this.feed.deferred.length : this.log.size
  }

  /** False if the display has seen all of the data, with the same secrets, and found none. */
  get mayHoldSecret(): boolean {
    return this.masks > 0 || this.feed.masking.hasTypedSecrets || (this.hasSkipped && !this.feed.secrets.isEmpty)
  }

  readonly mask = (text: string): string => this.feed.secrets.redactAgain(text)

  get size(): TerminalSize | undefined {
    return this.screen?.size
  }

  /** About how much memory the ended job takes. */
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

  /** Stops taking output, frees the transcript, and returns its text. */
  finish(): Excerpt | undefined {
    const { transcript } = this
    this.transcript = undefined
    this.complete = true
    const excerpt = transcript?.summary()
    this.textLength = excerpt?.text.length ?? 0
    return excerpt
  }

  private show({ stream, bytes, uncut, masks }: MaskedChunk): void {
    if (this.complete) return
    this.masks += masks
    if (bytes.length > 0) {
      // The screen comes first, since a person may be waiting for an echo. Fibers are woken only once the log has the
      // bytes too.
      this.screen?.append(bytes)
      this.transcript?.append(bytes)
      this.displayLog.append(bytes, !this.isOnlyData(stream))
      this.onOutput?.(bytes)
      this.screen?.wake()
    }
    const forCallbacks = this.isBinary ? uncut : bytes
    if (forCallbacks.length > 0) this.callbackQueue?.append({ stream, data: new Uint8Array(forCallbacks) })
  }

  private skip(bytes: number): void {
    this.hasSkipped = true
    this.transcript?.skip(bytes)
    this.displayLog.skip(bytes)
  }

  private onData(data: DataChunk): void {
    if (this.complete) return
    this.bytes += data.received
    this.lastOutputAt = this.lastActivityAt = this.timers.time.now()
    this.idleSince = this.timers.layerTime.now()
    this.streams.append(data)
    this.changed.fire()
  }
}
