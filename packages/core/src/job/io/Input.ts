// A job's input: one queue for all writers, and the rules of a terminal's line editing.
import { Effect, Semaphore } from "effect"
import type { Terminal, Tree } from "../../engine/Engine.ts"
import { Refused } from "../../model/errors.ts"

/** In canonical mode the kernel keeps this much of a line, and drops the rest without a word. */
const longestLine = process.platform === "linux" ? 4095 : 1023

/** Asking for the terminal's mode can cost a process, so a line up to this long is counted without asking. */
const shortLine = 255

const EOF = 0x04
/** Return, newline and end-of-file send a line; Ctrl+C, Ctrl+U, Ctrl+Z and Ctrl+\ discard it. */
const lineEnds = new Set([0x0d, 0x0a, EOF, 0x03, 0x15, 0x1a, 0x1c])

/** Where typing these bytes in canonical mode ends, and the longest that a line gets on the way. */
const measure = (bytes: Uint8Array, from: number): { readonly column: number; readonly longest: number } => {
  let [column, longest] = [from, 0]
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

export class Input {
  private readonly tree: Tree
  private readonly touch: () => void
  private readonly turn = Semaphore.makeUnsafe(1)
  private closed: boolean
  /** How much has been typed of a line that the terminal has not yet sent on. */
  private column = 0

  constructor(tree: Tree, touch: () => void) {
    this.tree = tree
    this.touch = touch
    this.closed = !tree.inputs.has(0)
  }

  /** Sends the bytes whole, or refuses them. `admit` has the last word, in the same step as the sending. */
  write(bytes: Uint8Array, admit: () => boolean = () => true): Effect.Effect<void, Refused> {
    const send = Effect.suspend(() => {
      this.touch()
      return (this.closed || !admit() ? undefined : this.tree.inputs.get(0)?.write(bytes)) ?? Effect.succeed(false)
    }).pipe(
      Effect.filterOrFail(
        (taken) => taken,
        () => new Refused({ reason: "InputClosed", message: "The job's input is closed, so nothing can read this." }),
      ),
      Effect.map(this.touch),
    )
    const { terminal } = this.tree
    if (terminal === undefined) return send
    const check = Effect.suspend(() => this.countLines(bytes, terminal))
    return this.turn.withPermit(Effect.andThen(check, send))
  }

  /** On a terminal the first end-of-file key only sends an unfinished line, so that takes a second. */
  get end(): Effect.Effect<void, Refused> {
    return Effect.suspend(() => {
      const { terminal } = this.tree
      if (terminal !== undefined) {
        const unfinished = this.column > 0 ? terminal.canonical : Effect.succeed(false)
        return Effect.flatMap(unfinished, (twice) => this.write(Buffer.alloc(twice ? 2 : 1, EOF)))
      }
      this.closed = true
      return this.tree.inputs.get(0)?.end ?? Effect.void
    })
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
