// A running job's screen. Emulation costs far more than logging, so plain output waits until somebody looks. Anything
// near an escape is emulated at once, because it may be a query whose answer the program is waiting for.
import { Effect, Queue, Semaphore } from "effect"
import { Head } from "../buffers.ts"
import { type Emulator, makeEmulator, scrollbackRows, type Size } from "./emulator.ts"
import { Pulse } from "../../common/Pulse.ts"

const ESC = 0x1b
const LF = 0x0a
const CR = 0x0d
/** Shift out and shift in switch character sets, and 0xc2 can begin an eight-bit escape. */
const otherModeChanges = [0x0e, 0x0f, 0xc2]
const longestQuery = 4096
const backlogLimit = 256 * 1024

export class LiveScreen {
  private readonly firstSize: Size
  private emulator: Emulator | undefined
  private backlog = new Head(Infinity)
  private sinceEscape = Infinity
  private urgent = false
  private readonly due = new Pulse()
  private readonly turn = Semaphore.makeUnsafe(1)
  private readonly answers: Queue.Queue<string>
  private readonly setBehind: (behind: boolean) => void

  constructor(size: Size, answers: Queue.Queue<string>, setBehind: (behind: boolean) => void) {
    this.firstSize = size
    this.answers = answers
    this.setBehind = setBehind
  }

  get size(): Size {
    return this.emulator?.terminal ?? this.firstSize
  }

  append(bytes: Buffer): void {
    const escape = bytes.lastIndexOf(ESC)
    this.urgent ||= escape >= 0 || this.sinceEscape < longestQuery
    this.sinceEscape = escape >= 0 ? bytes.length - escape : this.sinceEscape + bytes.length
    this.backlog.append(bytes)
    if (this.backlog.bytes.length > backlogLimit && !this.urgent) this.skipScrolledAway()
    if (this.backlog.bytes.length > backlogLimit) {
      this.urgent = true
      this.setBehind(true)
    }
    if (this.urgent) this.due.fire()
  }

  /** Keeps the emulator up with urgent output. Runs for as long as the job. */
  get keepUp(): Effect.Effect<never> {
    const urgent = this.due.until(() => this.urgent)
    return Effect.forever(Effect.andThen(urgent, this.use(Effect.succeed)))
  }

  /** Gives the emulator, once it has seen all output so far. */
  use<A>(f: (emulator: Emulator) => Effect.Effect<A>): Effect.Effect<A> {
    const caughtUp = Effect.gen({ self: this }, function* () {
      const answer = (text: string): boolean => Queue.offerUnsafe(this.answers, text)
      const emulator = (this.emulator ??= yield* makeEmulator(this.size, answer))
      // Bytes taken from the backlog exist nowhere else, so their writing cannot be called off.
      yield* Effect.uninterruptible(Effect.suspend(() => emulator.write(this.takeBacklog())))
      return emulator
    })
    return this.turn.withPermit(Effect.flatMap(caughtUp, f))
  }

  private takeBacklog(): Buffer {
    const { bytes } = this.backlog
    this.backlog = new Head(Infinity)
    this.urgent = false
    this.setBehind(false)
    return bytes
  }

  /** Plain lines that later ones push out of the scrollback leave no trace, so they need not be emulated. */
  private skipScrolledAway(): void {
    const { bytes } = this.backlog
    let cut = bytes.length
    for (let lines = scrollbackRows + 2 * this.size.rows; lines >= 0 && cut > 0; lines--) {
      cut = bytes.lastIndexOf(LF, cut - 1)
    }
    const skippable = cut > 0 && bytes[cut - 1] === CR && !otherModeChanges.some((byte) => bytes.includes(byte))
    if (skippable) this.backlog.skip(cut - 1)
  }
}
