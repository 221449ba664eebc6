// Where one job's output goes: its log, its text, its exact streams, its screen and its callbacks.
import { Effect } from "effect"
import type { OutputChunk } from "../../model/reading.ts"
import type { Feed, Piece } from "../../output/Feed.ts"
import type { LiveScreen } from "../../output/screen/LiveScreen.ts"
import type { Log } from "../../output/log/Log.ts"
import { Pulse } from "../../common/Pulse.ts"
import type { Readable } from "../../output/log/reads.ts"
import type { Relay } from "../../output/Relay.ts"
import type { Streams } from "../../output/Streams.ts"
import { inSlices } from "../../common/steps.ts"
import type { Size } from "../../output/text/Sheet.ts"
import type { Excerpt } from "../../output/text/text.ts"
import { Transcript } from "../../output/text/Transcript.ts"
import type { Timers } from "../Timer.ts"

const littleOutput = 512

export interface Sinks {
  readonly log: Log
  /** The cap on the text. */
  readonly textBytes: number
  readonly streams: Streams
  readonly screen: LiveScreen | undefined
  readonly relay: Relay<OutputChunk> | undefined
  /** Whether the relay's chunks may end within a character. */
  readonly isBinary: boolean
}

export class Output implements Readable {
  readonly feed: Feed
  readonly log: Log
  readonly streams: Streams
  readonly screen: LiveScreen | undefined
  readonly relay: Relay<OutputChunk> | undefined
  /** Fires on output, and when it is complete. */
  readonly changed = new Pulse()
  /** Is lent each piece of output, before any fiber learns of it. */
  onOutput: ((bytes: Buffer) => void) | undefined
  complete = false
  bytes = 0
  /** When the job last wrote, and when it last wrote, was written to or was resized. */
  lastOutputAt: number
  lastActivityAt: number
  /** When it last wrote, on the layer's clock. */
  idleSince: number
  private transcript: Transcript | undefined
  private readonly isBinary: boolean
  private textLength = 0
  private readonly timers: Timers

  constructor(feed: Feed, sinks: Sinks, timers: Timers) {
    this.feed = feed
    this.log = sinks.log
    this.streams = sinks.streams
    this.screen = sinks.screen
    this.relay = sinks.relay
    this.isBinary = sinks.isBinary
    this.transcript = new Transcript(this, sinks.textBytes, feed.makeBrake())
    this.timers = timers
    this.lastOutputAt = this.lastActivityAt = timers.time.now()
    this.idleSince = timers.layerTime.now()
    feed.connect((piece) => this.append(piece))
  }

  readonly mask = (text: string): string => this.feed.secrets.redactAgain(text)

  get size(): Size | undefined {
    return this.screen?.size
  }

  /** About how much memory the ended job takes. Its screen's share falls soon after the end. */
  get heldBytes(): number {
    return 2 * this.textLength + this.streams.heldBytes + this.log.heldBytes + (this.screen?.heldBytes ?? 0)
  }

  /** After the last output, does in slices what the job's ending would otherwise have to do in one step. */
  get prepareEnd(): Effect.Effect<void> {
    const { transcript, log, streams } = this
    // A job with so little output does not wait for its turn, so such jobs end in the order of their exits.
    if (log.size <= littleOutput) return Effect.void
    return inSlices(function* () {
      yield* transcript?.catchUp() ?? []
      yield* log.join()
      yield* streams.decode()
    }, this)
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

  private append(piece: Piece): void {
    if (this.complete) return
    const { stream, bytes, received } = piece
    // A person who waits for an echo gets it first. Fibers are woken only once the log has it too.
    if (bytes.length > 0) this.screen?.append(bytes)
    this.bytes += received
    if (received > 0) {
      this.lastOutputAt = this.lastActivityAt = this.timers.time.now()
      this.idleSince = this.timers.layerTime.now()
    }
    if (bytes.length > 0) {
      this.transcript?.append(bytes)
      this.log.append(bytes)
      this.onOutput?.(bytes)
      this.screen?.wake()
    }
    const relayed = this.isBinary ? piece.exact : bytes
    if (relayed.length > 0) this.relay?.append({ stream, data: new Uint8Array(relayed) })
    this.streams.append(piece)
    this.changed.fire()
  }
}
