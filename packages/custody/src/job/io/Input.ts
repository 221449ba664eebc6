// A job's input: one queue for all writers, and the rules of a terminal's line editing.
import { Deferred, Effect, Exit } from "../../effect.ts"
import type { Terminal, Tree } from "../../engine/Engine.ts"
import { Refused } from "../../model/errors.ts"

/** In canonical mode the kernel keeps this much of a line, and drops the rest without a word. */
const longestLine = process.platform === "linux" ? 4095 : 1023

/** Asking for the terminal's mode can cost a process, so a line up to this long is counted without asking. */
const shortLine = 255

/** With this much in the engine's queue, further writes wait outside it, where an interruption withdraws them. */
const mostQueued = 16 * 1024 * 1024
/** About what a queued write holds besides its bytes. */
const perWrite = 1024

const EOF = 0x04
/** Return, newline and end-of-file send a line; Ctrl+C, Ctrl+U, Ctrl+Z and Ctrl+\ discard it. */
const lineEnds = new Set([0x0d, 0x0a, EOF, 0x03, 0x15, 0x1a, 0x1c])

/** Where typing these bytes in canonical mode ends, and the longest that a line gets on the way. */
const measure = (bytes: Uint8Array, from: number): { readonly column: number; readonly longest: number } => {
  let column = from
  let longest = 0
  for (const byte of bytes) {
    column = lineEnds.has(byte) ? 0 : byte === 0x7f ? Math.max(0, column - 1) : column + 1
    longest = Math.max(longest, column)
  }
  return { column, longest }
}

const lineTooLong = (): Refused => {
  const message =
    `The terminal is in canonical mode, where it would cut a line after ${longestLine} bytes, so nothing was ` +
    "sent. Break the line, or use pipes."
  return new Refused({ reason: "LineTooLong", message })
}

const inputClosed = (): Refused =>
  new Refused({ reason: "InputClosed", message: "The job's input is closed, so nothing can read this." })

export class Input {
  /** The end of the job's log when input was last sent. `send` in `controls.ts` updates it. */
  lastCursor = 0
  private readonly tree: Tree
  private readonly touch: () => void
  /** The writers in order of arrival. The first may write once there is room, and the others wait for it. */
  private readonly writers = new Set<Deferred.Deferred<void>>()
  private queued = 0
  private closed: boolean
  /** For each write that the kernel has not yet taken, the function that reports how it went. */
  private readonly pending = new Set<(taken: boolean) => void>()
  /** How much has been typed of a line that the terminal has not yet sent on. */
  private column = 0

  constructor(tree: Tree, touch: () => void) {
    this.tree = tree
    this.touch = touch
    this.closed = !tree.inputs.has(0)
  }

  /**
   * Sends the data whole, or refuses it. `prepare` runs when it is this write's turn. `admit` runs in the same step as
   * the sending, and can still refuse it.
   */
  write(
    data: string | Uint8Array,
    admit: () => boolean = () => true,
    prepare?: Effect.Effect<void, Refused>,
  ): Effect.Effect<void, Refused> {
    return Effect.suspend(() => {
      const { terminal } = this.tree
      const isFree = terminal === undefined && this.writers.size === 0 && this.hasRoom
      // Text is encoded only in its turn, so that writes which wait hold no copy.
      const encode = (): Uint8Array => (typeof data === "string" ? Buffer.from(data) : data)
      if (isFree && prepare === undefined) return this.enqueue(encode(), admit)
      const checked = Effect.tap(Effect.map(prepare ?? Effect.void, encode), (bytes) =>
        terminal === undefined ? Effect.void : this.countLines(bytes, terminal),
      )
      const enqueued = Effect.map(checked, (bytes) => this.enqueue(bytes, admit))
      // A terminal's mode can change while it takes one write, so the next is checked only after that.
      return terminal === undefined ? Effect.flatten(this.inTurn(enqueued)) : this.inTurn(Effect.flatten(enqueued))
    })
  }

  /** Refuses every write, also those that wait. Leftovers can hold the input open, and never read it, long after the job. */
  close(): void {
    this.closed = true
    for (const settle of Array.from(this.pending)) settle(false)
  }

  /** On a terminal the first end-of-file key only sends an unfinished line, so that takes a second. */
  get end(): Effect.Effect<void, Refused> {
    return Effect.suspend(() => {
      const { terminal } = this.tree
      if (terminal !== undefined) {
        const unfinished = this.column > 0 ? terminal.canonical : Effect.succeed(false)
        return Effect.flatMap(unfinished, (twice) => this.write(Buffer.alloc(twice ? 2 : 1, EOF)))
      }
      const close = Effect.suspend(() => {
        this.closed = true
        return this.tree.inputs.get(0)?.end ?? Effect.void
      })
      return this.writers.size === 0 ? close : this.inTurn(close)
    })
  }

  private get hasRoom(): boolean {
    return this.queued < mostQueued
  }

  /** Queues the bytes in this step, and gives the wait for the kernel. The write goes on if that wait is interrupted. */
  private enqueue(bytes: Uint8Array, admit: () => boolean): Effect.Effect<void, Refused> {
    if (this.closed || !admit()) return Effect.fail(inputClosed())
    const sent = Deferred.makeUnsafe<void, Refused>()
    const settle = (taken: boolean): void => {
      if (!this.pending.delete(settle)) return
      this.queued -= bytes.length + perWrite
      this.touch()
      this.callNext()
      Deferred.doneUnsafe(sent, taken ? Exit.void : Exit.fail(inputClosed()))
    }
    this.pending.add(settle)
    this.queued += bytes.length + perWrite
    this.tree.inputs.get(0)?.writeNow(bytes, settle)
    if (!Deferred.isDoneUnsafe(sent)) this.touch()
    return Deferred.await(sent)
  }

  private inTurn<A, E>(effect: Effect.Effect<A, E>): Effect.Effect<A, E> {
    return Effect.acquireUseRelease(
      Effect.sync(() => {
        const turn = Deferred.makeUnsafe<void>()
        if (this.writers.add(turn).size === 1) this.callNext()
        return turn
      }),
      // Without the yield, each writer in a long queue would run inside the call of the one before it.
      (turn) =>
        Deferred.isDoneUnsafe(turn)
          ? effect
          : Effect.andThen(Deferred.await(turn), Effect.andThen(Effect.yieldNow, effect)),
      (turn) =>
        Effect.sync(() => {
          this.writers.delete(turn)
          this.callNext()
        }),
    )
  }

  private callNext(): void {
    const [first] = this.writers
    if (first !== undefined && this.hasRoom) Deferred.doneUnsafe(first, Exit.void)
  }

  private countLines(bytes: Uint8Array, terminal: Terminal): Effect.Effect<void, Refused> {
    const { column, longest } = measure(bytes, this.column)
    return Effect.flatMap(longest > shortLine ? terminal.canonical : Effect.succeed(true), (canonical) => {
      if (canonical && longest > longestLine) return Effect.fail(lineTooLong())
      this.column = canonical ? column : 0
      return Effect.void
    })
  }
}
