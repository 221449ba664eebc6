// A job's screen: it emulates the job's output, answers its queries, feeds its viewers, and shrinks when it has ended.
import { Cause, Effect, Queue, Semaphore, Stream } from "effect"
import { Condition } from "../../model/Condition.ts"
import { noBytes } from "../buffers.ts"
import { Secrets } from "../redact/Secrets.ts"
import type { Size } from "../text/Sheet.ts"
import { Backlog } from "./Backlog.ts"
import { type Emulator, makeEmulator } from "./emulator.ts"
import { blankTerminal } from "./snapshot.ts"
import { type Offer, type Viewer, Viewers } from "./Viewers.ts"
import type { Window } from "./Window.ts"

/** How long the emulator may go on after its job. What is left by then waits until somebody looks. */
const overtime = "250 millis"

/** A window of another size than the screen's is painted at most once in this time. */
const betweenFrames = "25 millis"

export class LiveScreen {
  private lastSize: Size
  private emulator: Emulator | undefined
  /**
   * Once the job has ended, the emulator is replaced by the bytes that draw its screen. A later read replays them into
   * a new one.
   */
  private remains: Buffer | undefined
  private revived: WeakRef<Emulator> | undefined
  /** Whether the job's starter has not yet had the chance to attach. */
  private isNew = true
  /** The output that is being emulated, if viewers were offered it. */
  private offer: Offer | undefined
  private readonly backlog = new Backlog()
  private readonly due = new Condition()
  private readonly turn = Semaphore.makeUnsafe(1)
  private readonly viewers: Viewers
  private readonly send: (answer: string) => void
  private readonly setBehind: (behind: boolean) => void

  constructor(size: Size, answers: Queue.Queue<string>, setBehind: (behind: boolean) => void) {
    this.lastSize = size
    this.send = (answer) => void Queue.offerUnsafe(answers, answer)
    this.viewers = new Viewers(this.send)
    this.setBehind = setBehind
  }

  get size(): Size {
    return this.emulator?.terminal ?? this.lastSize
  }

  /** About how much memory it holds now. Soon after the job's end, that falls to the size of the screen's text. */
  get heldBytes(): number {
    return this.remains?.length ?? (this.emulator?.heldBytes() ?? 0) + this.backlog.heldBytes
  }

  /** No fiber runs in this step. Call `wake` afterwards. */
  append(bytes: Buffer): void {
    this.backlog.append(bytes, this.viewers.offer(bytes), this.size.rows)
    if (this.backlog.isFull) this.setBehind(true)
  }

  wake(): void {
    // An echo need not wait for the emulator.
    this.viewers.wake()
    this.due.fire()
  }

  /** Keeps the emulator up with the output that is due. Interrupting it says that the job has ended. */
  get keepUp(): Effect.Effect<never> {
    const isDue = (): boolean => this.backlog.dueParts > 0 || (this.emulator?.pending().length ?? 0) > 0
    // Should the emulator throw, that costs the screen one piece of output, and must not leave the job blocked.
    const emulateDue = Effect.catchDefect(this.turn.withPermit(this.emulateDue), () => Effect.void)
    return Effect.yieldNow.pipe(
      Effect.andThen(() => {
        this.isNew = false
        return Effect.forever(Effect.andThen(this.due.until(isDue), emulateDue))
      }),
      Effect.onInterrupt(() => {
        this.isNew = false
        this.viewers.end()
        return Effect.forkDetach(this.turn.withPermit(this.shrink), { startImmediately: true })
      }),
    )
  }

  /** Gives the emulator, once it has seen all output so far. */
  use<A, E>(f: (emulator: Emulator) => Effect.Effect<A, E>): Effect.Effect<A, E> {
    return this.useFrom(() => {}, f)
  }

  /** Bytes for a real terminal: a snapshot, and then all that follows. A viewer that falls behind gets another. */
  attach(secrets: () => Secrets): Stream.Stream<Uint8Array> {
    const join = Effect.acquireRelease(
      Effect.sync(() => this.viewers.join()),
      (viewer) => Effect.sync(() => this.viewers.leave(viewer)),
    )
    const next = (viewer: Viewer): Effect.Effect<Uint8Array, Cause.Done> =>
      Effect.flatMap(this.viewers.untilNews(viewer), () => {
        if (!viewer.isFollowing) return this.startFollowing(viewer, secrets)
        return viewer.hasUnread ? Effect.succeed(viewer.read()) : Cause.done()
      })
    return Stream.unwrap(Effect.map(join, (viewer) => Stream.fromEffectRepeat(next(viewer))))
  }

  /**
   * The same for a window of any size, whose terminal must not be shown the queries: the emulator goes on answering them.
   * Output only means the same at the screen's size, so a window of another size gets paintings in its place. While the
   * stream's reader waits, output is first offered to `showNow`, and is left out of the stream if that takes it.
   */
  showIn(window: Window, secrets: () => Secrets, showNow: (bytes: Uint8Array) => boolean): Stream.Stream<Uint8Array> {
    const join = Effect.acquireRelease(
      Effect.sync(() => {
        const viewer = this.viewers.join(false)
        window.onResize = () => this.viewers.redraw([viewer])
        return viewer
      }),
      (viewer) => Effect.sync(() => this.viewers.leave(viewer)),
    )
    const news = (viewer: Viewer): Effect.Effect<void> =>
      Effect.suspend(() => {
        if (!window.isPainted) viewer.showNow = showNow
        return this.viewers.untilNews(viewer)
      })
    const next = (viewer: Viewer): Effect.Effect<Uint8Array, Cause.Done> =>
      Effect.flatMap(news(viewer), () => {
        viewer.showNow = undefined
        if (viewer.isFollowing && !viewer.hasUnread) return Cause.done()
        if (viewer.isFollowing && !window.isPainted) return Effect.succeed(viewer.read())
        const follow = (): void => {
          viewer.stopFollowing()
          viewer.isFollowing = true
        }
        const drawn = this.useFrom(follow, (emulator) => window.draw(emulator, secrets()))
        return window.isPainted ? Effect.delay(drawn, betweenFrames) : drawn
      })
    return Stream.unwrap(Effect.map(join, (viewer) => Stream.fromEffectRepeat(next(viewer))))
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
    const early = this.backlog.takeAll()
    if (early.length > 0) this.append(early)
    this.wake()
    return Effect.succeed(Buffer.from(blankTerminal))
  }

  /** `atCut` runs at the point in the output that the emulator is brought to. */
  private useFrom<A, E>(atCut: () => void, f: (emulator: Emulator) => Effect.Effect<A, E>): Effect.Effect<A, E> {
    const caughtUp = Effect.suspend(() => {
      atCut()
      this.backlog.makeDue()
      return this.remains === undefined ? this.emulateDue : this.revive(this.remains)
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
    let parts = this.backlog.dueParts
    const answer = (text: string): void => (this.offer === undefined ? this.send(text) : this.offer.answer(text))
    const emulator = (this.emulator ??= yield* makeEmulator(this.size, answer))
    yield* emulator.flush
    for (; parts > 0; parts--) {
      const { bytes, offer } = this.backlog.takePart()
      this.offer = offer
      emulator.add(bytes)
      this.setBehind(this.backlog.isFull)
      yield* emulator.flush
    }
    return emulator
  })

  private get shrink(): Effect.Effect<void> {
    return Effect.gen({ self: this }, function* () {
      const { emulator } = this
      let drawn = noBytes
      if (emulator !== undefined) {
        yield* Effect.exit(Effect.timeoutOption(this.emulateDue, overtime))
        drawn = yield* emulator.snapshot({ secrets: Secrets.none, withScrollback: true })
        this.lastSize = { cols: emulator.terminal.cols, rows: emulator.terminal.rows }
      }
      this.remains = Buffer.concat([drawn, emulator?.pending() ?? noBytes, this.backlog.takeAll()])
      this.emulator = this.offer = undefined
    })
  }

  private revive(remains: Buffer): Effect.Effect<Emulator> {
    return Effect.gen({ self: this }, function* () {
      const kept = this.revived?.deref()
      const emulator = kept ?? (yield* makeEmulator(this.size))
      if (kept === undefined) emulator.add(remains)
      this.revived = new WeakRef(emulator)
      yield* emulator.flush
      return emulator
    })
  }
}
