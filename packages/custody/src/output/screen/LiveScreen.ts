// A job's screen: it emulates the job's output, answers its queries and feeds its viewers.
import { Cause, Effect, Queue, Semaphore, Stream } from "../../effect.ts"
import { Condition } from "../../model/Condition.ts"
import { Head } from "../buffers.ts"
import { ChunkQueue } from "../ChunkQueue.ts"
import type { Secrets } from "../redact/Secrets.ts"
import type { TerminalSize } from "../../model/options.ts"
import { type Emulator, makeEmulator } from "./emulator.ts"
import { isStyledText, longestStyle, withoutScrolledAway } from "./scrolledAway.ts"
import { blankTerminal } from "./snapshot.ts"
import { type Offer, type Viewer, Viewers } from "./Viewers.ts"
import type { Window } from "./Window.ts"

const longestQuery = 4096
const mostDeferred = 256 * 1024

/** A window of another size than the screen's is painted at most once in this time. */
const betweenFrames = "25 millis"

export class LiveScreen {
  private readonly firstSize: TerminalSize
  private emulator: Emulator | undefined
  /** It stays true until the caller of `start` has had a chance to attach. */
  private isNew = true
  /** The output that is being emulated, if viewers were offered it. */
  private offer: Offer | undefined
  /** The output that is due to be emulated. */
  private readonly queue: ChunkQueue<{ readonly data: Buffer; readonly offer: Offer | undefined }>
  /** Text and colours that came after that. Emulation costs far more than logging, so this waits until somebody looks. */
  private deferred = new Head(Infinity)
  private bytesSinceEscape = Infinity
  /** The last bytes of the output, as Latin-1. An escape may have begun in them. */
  private lastBytes = ""
  private readonly due = new Condition()
  private readonly turn = Semaphore.makeUnsafe(1)
  private readonly viewers: Viewers
  private readonly send: (answer: string) => void

  constructor(size: TerminalSize, answers: Queue.Queue<string>, setBehind: (behind: boolean) => void) {
    this.firstSize = size
    this.send = (answer) => void Queue.offerUnsafe(answers, answer)
    this.viewers = new Viewers(this.send)
    this.queue = new ChunkQueue(setBehind)
  }

  get size(): TerminalSize {
    return this.emulator?.terminal ?? this.firstSize
  }

  /** About how much memory it holds. */
  get heldBytes(): number {
    return (this.emulator?.heldBytes() ?? 0) + this.queue.bytes + this.deferred.bytes.buffer.byteLength
  }

  /** This wakes no fiber, so call `wake` afterwards. */
  append(bytes: Buffer): void {
    const offer = this.viewers.offer(bytes)
    const hasEscape = !isStyledText(this.lastBytes + bytes.toString("latin1"))
    this.lastBytes = (this.lastBytes + bytes.subarray(-longestStyle).toString("latin1")).slice(-longestStyle)
    // Anything near an escape is due at once, because it may be a query whose answer the program waits for.
    const isUrgent = hasEscape || this.bytesSinceEscape < longestQuery
    this.bytesSinceEscape = hasEscape ? 0 : this.bytesSinceEscape + bytes.length
    this.deferred.append(bytes)
    if (isUrgent || (this.deferred.bytes.length > mostDeferred && !this.shortenDeferred())) this.queueDeferred(offer)
  }

  wake(): void {
    // An echo need not wait for the emulator.
    this.viewers.wake()
    this.due.fire()
  }

  /** Keeps the emulator up with the output that is due. Interrupt it when the job ends: the rest then waits for a look. */
  get keepUp(): Effect.Effect<never> {
    const isDue = (): boolean => this.queue.pending > 0
    // The job must not stay paused. If the emulator throws, the screen loses one piece, and if it cannot be loaded, all.
    const emulateDue = Effect.catchDefect(this.turn.withPermit(this.emulateDue), () =>
      Effect.sync(() => this.emulator ?? this.queue.takeNow()),
    )
    return Effect.yieldNow.pipe(
      Effect.andThen(() => {
        this.isNew = false
        return Effect.forever(Effect.andThen(this.due.until(isDue), emulateDue))
      }),
      Effect.onInterrupt(() =>
        Effect.sync(() => {
          this.isNew = false
          this.viewers.end()
        }),
      ),
    )
  }

  /** Gives the emulator, once it has seen all output so far. */
  use<A, E>(f: (emulator: Emulator) => Effect.Effect<A, E>): Effect.Effect<A, E> {
    return this.useFrom(() => {}, f)
  }

  /** Bytes for a real terminal: a snapshot, and then all that follows. A viewer that falls behind gets another. */
  attach(secrets: () => Secrets): Stream.Stream<Uint8Array> {
    return this.viewers.stream(true, (viewer) => {
      if (!viewer.isFollowing) return this.startFollowing(viewer, secrets)
      return viewer.hasUnread ? Effect.succeed(viewer.read()) : Cause.done()
    })
  }

  /**
   * The same for a window of any size, whose terminal must not be shown the queries: the emulator goes on answering them.
   * Output only means the same at the screen's size, so a window of another size gets paintings in its place.
   */
  showIn(window: Window, secrets: () => Secrets): Stream.Stream<Uint8Array> {
    return this.viewers.stream(false, (viewer) => {
      window.onResize = () => this.viewers.redraw([viewer])

      if (viewer.isFollowing && !viewer.hasUnread) return Cause.done()
      if (viewer.isFollowing && !window.isPainted) return Effect.succeed(viewer.read())
      const follow = (): void => {
        viewer.stopFollowing()
        viewer.isFollowing = true
      }
      const drawn = this.useFrom(follow, (emulator) => window.draw(emulator, secrets()))
      return window.isPainted ? Effect.delay(drawn, betweenFrames) : drawn
    })
  }

  /** Call it when the screen's size has changed. */
  redrawWindows(): void {
    this.viewers.redraw()
  }

  private startFollowing(viewer: Viewer, secrets: () => Secrets): Effect.Effect<Uint8Array> {
    const follow = (): void => void (viewer.isFollowing = true)
    if (!this.isNew || this.emulator !== undefined) {
      return this.useFrom(follow, ({ snapshot }) => snapshot({ secrets: secrets(), withScrollback: false }))
    }
    // Output can come before the start has returned. A viewer that attaches at once gets that too, queries and all.
    follow()
    this.queueDeferred()
    const early = Buffer.concat(this.queue.takeNow().map(({ data }) => data))
    if (early.length > 0) this.append(early)
    this.wake()
    return Effect.succeed(Buffer.from(blankTerminal))
  }

  /** `atCut` is called at the point in the output up to which the emulator will catch up. */
  private useFrom<A, E>(atCut: () => void, f: (emulator: Emulator) => Effect.Effect<A, E>): Effect.Effect<A, E> {
    const caughtUp = Effect.suspend(() => {
      atCut()
      this.queueDeferred()
      return this.emulateDue
    })
    // `keepUp` finishes what an interrupted look has begun.
    return Effect.onInterrupt(this.turn.withPermit(Effect.flatMap(caughtUp, f)), () =>
      Effect.sync(() => this.due.fire()),
    )
  }

  /**
   * Emulates what is due at its start, and no more, so that it ends even while the job floods. The caller must hold
   * `turn`.
   */
  private readonly emulateDue: Effect.Effect<Emulator> = Effect.gen({ self: this }, function* () {
    let chunks = this.queue.pending
    const answer = (text: string): void => (this.offer === undefined ? this.send(text) : this.offer.answer(text))
    const emulator = (this.emulator ??= yield* makeEmulator(this.size, answer))
    for (let chunk; chunks-- > 0 && (chunk = this.queue.first) !== undefined;) {
      this.offer = chunk.offer
      yield* emulator.write(chunk.data, (length) => this.queue.advance(length))
    }
    return emulator
  })

  private queueDeferred(offer?: Offer): void {
    const data = this.deferred.bytes
    if (data.length === 0) return
    this.deferred = new Head(Infinity)
    this.queue.append({ data, offer })
  }

  /** Returns false if that could change the screen, or would not make enough room to be worth doing again. */
  private shortenDeferred(): boolean {
    const { deferred } = this
    // Until the emulator has come past the last escape, it cannot tell whether there are margins.
    if (this.queue.bytes + deferred.bytes.length > this.bytesSinceEscape || this.emulator?.hasMargins()) return false
    const shorter = withoutScrolledAway(deferred.bytes, this.size.rows)
    if (shorter.length > 0.75 * mostDeferred) return false
    deferred.skip(deferred.bytes.length)
    deferred.append(shorter)
    return true
  }
}
