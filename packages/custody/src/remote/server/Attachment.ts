// One viewer's `attach`. Its keys and the job's screen cross as bare bytes, since a call for each would cost several times
// as much as all the rest of an echo.
import { type Cause, Effect, Queue, type Scope, Stream } from "effect"
import type { InvalidOptions, Refused } from "../../model/errors.ts"
import type { TerminalSize } from "../../model/options.ts"
import { Condition } from "../../model/Condition.ts"
import { Window } from "../../output/screen/Window.ts"
import type { Wire } from "../wire/Wire.ts"
import { logOf } from "./logs.ts"
import { type Found, SharedTerminal } from "./SharedTerminal.ts"

/** With this many bytes typed that the job has not taken, more are dropped. */
const mostWaiting = 16 * 2 ** 20
/** About how much memory a queued piece of input takes besides its bytes. */
const perPiece = 256
/** How much of its log a job on pipes shows first. */
const lastLines = 50

export class Attachment {
  /** What the job has yet to take, in order. Keys can come before the call that says which job they are for. */
  private readonly keys: Array<Uint8Array> = []
  private waitingBytes = 0
  private readonly changed = new Condition()
  private refuse: (why: string) => void = () => {}
  private shown: { readonly window: Window; readonly terminal: SharedTerminal } | undefined
  private readonly wire: Wire

  constructor(wire: Wire) {
    this.wire = wire
    wire.onBytes = (keys) => this.receive(keys)
  }

  /** Waits until the job has taken, or refused, all keys so far. */
  get typed(): Effect.Effect<void> {
    return this.changed.until(() => this.waitingBytes === 0)
  }

  /** Lasts until the job's output has ended. Its elements say why keys were dropped. */
  open(found: Found, size: TerminalSize, readOnly: boolean): Stream.Stream<string, InvalidOptions> {
    const [window, terminal] = [new Window(size), SharedTerminal.of(found)]
    const { screen, feed } = found.live.output
    this.shown = { window, terminal }
    const serve = Effect.gen({ self: this }, function* () {
      if (!readOnly && screen) yield* Effect.acquireRelease(terminal.lead(window), () => terminal.leave(window))
      yield* Effect.forkScoped(this.forwardKeys((keys) => (readOnly ? Effect.void : terminal.type(keys, window))))
      const showNow = (bytes: Uint8Array): boolean => !this.wire.isBehind && (this.wire.sendBytes(bytes), true)
      const output =
        screen?.showIn(window, () => feed.secrets, showNow) ??
        logOf(found.live, { asText: true, follow: true, lines: lastLines })
      yield* Stream.runForEach(output, (bytes) => (this.wire.sendBytes(bytes) ? Effect.void : this.wire.drained))
    })
    const run = (
      refusals: Queue.Queue<string, InvalidOptions | Cause.Done>,
    ): Effect.Effect<unknown, never, Scope.Scope> => {
      this.refuse = (why) => void (found.entry.progress.isLeaderGone || Queue.offerUnsafe(refusals, why))
      return Queue.into(serve, refusals)
    }
    return Stream.callback(run, { bufferSize: 8, strategy: "dropping" })
  }

  resize(size: TerminalSize): Effect.Effect<void> {
    if (this.shown === undefined) return Effect.void
    const { window, terminal } = this.shown
    window.size = size
    return Effect.map(terminal.has(window) ? terminal.lead(window) : Effect.void, () => window.onResize())
  }

  private receive(keys: Uint8Array): void {
    const { shown, waitingBytes } = this
    if (waitingBytes > mostWaiting) return this.refuse("The job is not reading its input.")
    this.waitingBytes += keys.length + perPiece
    if (waitingBytes === 0 && shown?.terminal.typeNow(keys, shown.window, (why) => this.settle(keys, why))) return
    this.keys.push(Buffer.from(keys))
    this.changed.fire()
  }

  private settle(keys: Uint8Array, refusal?: Refused): void {
    if (refusal !== undefined) this.refuse(refusal.message)
    this.waitingBytes -= keys.length + perPiece
    this.changed.fire()
  }

  private forwardKeys(send: (keys: Uint8Array) => Effect.Effect<void, Refused>): Effect.Effect<never> {
    const next = Effect.flatMap(
      this.changed.until(() => this.keys.length > 0),
      () => {
        const keys = this.keys.shift() ?? Buffer.alloc(0)
        return Effect.match(send(keys), {
          onSuccess: () => this.settle(keys),
          onFailure: (refusal) => this.settle(keys, refusal),
        })
      },
    )
    return Effect.forever(next, { disableYield: true })
  }
}
