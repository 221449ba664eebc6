// The real terminals that are attached to a job, and who answers the program's queries: they or the emulator.
import { type Cause, Effect, Stream } from "../../effect.ts"
import { Condition } from "../../model/Condition.ts"

/** A viewer that is further behind than this skips to the present screen. */
const mostUnread = 1024 * 1024

/** What a piece of output costs to keep, beside its bytes. */
const pieceOverhead = 256

/** A piece of output that viewers were offered. The emulator's answers to it are sent only if none of them takes it. */
export class Offer {
  readonly bytes: Uint8Array
  private undecided: number
  private isTaken = false
  private readonly answers: Array<string> = []
  private readonly send: (answer: string) => void

  constructor(bytes: Uint8Array, viewers: number, send: (answer: string) => void) {
    this.bytes = bytes
    this.undecided = viewers
    this.send = send
  }

  answer(text: string): void {
    if (this.isTaken) return
    if (this.undecided > 0) this.answers.push(text)
    else this.send(text)
  }

  take(): Uint8Array {
    this.isTaken = true
    return this.bytes
  }

  decline(): void {
    if (--this.undecided === 0) for (const text of this.answers.splice(0)) this.answer(text)
  }
}

/** What one viewer has yet to read. */
export class Viewer {
  /** Whether it gets each piece of output. Until it does, and once it has fallen behind, it needs a snapshot. */
  isFollowing = false
  /** Whether its terminal answers the queries that it reads. If not, no answer ever waits for it. */
  readonly answers: boolean
  private unread: Array<Offer> = []
  private unreadBytes = 0

  constructor(answers: boolean) {
    this.answers = answers
  }

  get hasUnread(): boolean {
    return this.unread.length > 0
  }

  add(offer: Offer): void {
    this.unread.push(offer)
    this.unreadBytes += offer.bytes.length + pieceOverhead
    if (this.unreadBytes > mostUnread) this.stopFollowing()
  }

  /** Gives a copy, which the reader may keep or change. */
  read(): Uint8Array {
    this.unreadBytes = 0
    return Buffer.concat(this.unread.splice(0).map((offer) => (this.answers ? offer.take() : offer.bytes)))
  }

  stopFollowing(): void {
    this.isFollowing = false
    this.unreadBytes = 0
    for (const offer of this.unread.splice(0)) if (this.answers) offer.decline()
  }
}

export class Viewers {
  private readonly all = new Set<Viewer>()
  private readonly changed = new Condition()
  private readonly send: (answer: string) => void
  private isEnded = false

  constructor(send: (answer: string) => void) {
    this.send = send
  }

  /**
   * Adds a viewer for as long as the stream is read. `next` is called whenever it has output to read, needs a snapshot,
   * or has had all that there will be.
   */
  stream(answers: boolean, next: (viewer: Viewer) => Effect.Effect<Uint8Array, Cause.Done>): Stream.Stream<Uint8Array> {
    const leave = (viewer: Viewer): void => {
      this.all.delete(viewer)
      viewer.stopFollowing()
    }
    const join = Effect.gen({ self: this }, function* () {
      const viewer = new Viewer(answers)
      yield* Effect.acquireRelease(
        Effect.sync(() => this.all.add(viewer)),
        () => Effect.sync(() => leave(viewer)),
      )
      const news = this.changed.until(() => viewer.hasUnread || !viewer.isFollowing || this.isEnded)
      return Stream.fromEffectRepeat(Effect.flatMap(news, () => next(viewer)))
    })
    return Stream.unwrap(join)
  }

  /** Gives nothing if nobody has yet to read them. Call `wake` afterwards. */
  offer(bytes: Buffer): Offer | undefined {
    if (this.all.size === 0) return undefined
    const following = [...this.all].filter(({ isFollowing }) => isFollowing)
    if (following.length === 0) return undefined
    const offer = new Offer(Buffer.from(bytes), following.filter(({ answers }) => answers).length, this.send)
    for (const viewer of following) viewer.add(offer)
    return offer
  }

  /** Makes the viewers that do not answer draw the screen anew. */
  redraw(viewers: Iterable<Viewer> = this.all): void {
    for (const viewer of viewers) if (!viewer.answers) viewer.stopFollowing()
    this.wake()
  }

  wake(): void {
    this.changed.fire()
  }

  end(): void {
    this.isEnded = true
    this.wake()
  }
}
