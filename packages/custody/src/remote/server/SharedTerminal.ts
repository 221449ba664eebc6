// A job's terminal, as shared by the viewers that are attached to it. Their keys go through one `Typist`, and the job
// has the size of the viewer that last attached, typed or resized. Read-only viewers are not counted.
import { Effect, Equal, Semaphore } from "effect"
import type { Refused } from "../../model/errors.ts"
import type { TerminalSize } from "../../model/options.ts"
import type { Entry, Live } from "../../job/Entry.ts"
import { resize } from "../../job/io/terminal.ts"
import { Typist } from "../../job/io/Typist.ts"
import type { Window } from "../../output/screen/Window.ts"

/** A job that the viewer's process runs. */
export interface Found {
  readonly entry: Entry
  readonly live: Live
}

const lostFocus = Buffer.from("\x1b[O")

const ofJobs = new WeakMap<Live, SharedTerminal>()

export class SharedTerminal {
  /** The viewers' windows. The last one decides the job's size. */
  private windows: ReadonlyArray<Window> = []
  /** The size that the job had before a viewer changed it, and the one that a viewer gave it last. */
  private sizes: { readonly own: TerminalSize; readonly given: TerminalSize } | undefined
  private readonly sizing = Semaphore.makeUnsafe(1)
  private readonly typing = Semaphore.makeUnsafe(1)
  /** Whether the typist is at work, as when it holds an Enter back. */
  private isTyping = false
  private readonly typist: Typist
  private readonly found: Found

  private constructor(found: Found) {
    this.found = found
    this.typist = new Typist(found.entry, found.live)
  }

  static of(found: Found): SharedTerminal {
    const terminal = ofJobs.get(found.live) ?? new SharedTerminal(found)
    ofJobs.set(found.live, terminal)
    return terminal
  }

  has(window: Window): boolean {
    return this.windows.includes(window)
  }

  /** Adds the window if it is new, and resizes the job to fit it. */
  lead(window: Window): Effect.Effect<void> {
    return Effect.suspend(() => {
      if (this.isLeading(window)) return Effect.void
      this.windows = [...this.windows.filter((other) => other !== window), window]
      return this.fit
    })
  }

  leave(window: Window): Effect.Effect<void> {
    return Effect.suspend(() => {
      this.windows = this.windows.filter((other) => other !== window)
      return this.fit
    })
  }

  type(keys: Uint8Array, window: Window): Effect.Effect<void, Refused> {
    const typing = Effect.suspend(() => {
      this.isTyping = true
      return this.typist.type(keys)
    })
    const done = Effect.sync(() => (this.isTyping = false))
    const typed = this.typing.withPermit(Effect.ensuring(typing, done))
    return this.has(window) && !lostFocus.equals(keys) ? Effect.andThen(this.lead(window), typed) : typed
  }

  /** Sends the keys in this very step, if nothing has to come before them. Gives whether it has. */
  typeNow(keys: Uint8Array, window: Window, done: (refusal: Refused | undefined) => void): boolean {
    return !this.isTyping && this.isLeading(window) && this.typist.typeNow(keys, done)
  }

  private isLeading(window: Window): boolean {
    return this.windows.at(-1) === window && window.fits(this.size)
  }

  private get size(): TerminalSize {
    const { cols = 0, rows = 0 } = this.found.live.output.size ?? {}
    return { cols, rows }
  }

  /** When the last viewer has left, the job gets its own size back, unless its owner has given it another meanwhile. */
  private get fit(): Effect.Effect<void> {
    const fit = Effect.suspend(() => {
      const { size, sizes, found } = this
      const own = sizes !== undefined && Equal.equals(sizes.given, size) ? sizes.own : size
      const given = this.windows.at(-1)?.size ?? own
      this.sizes = { own, given }
      // A resize fails only if the job has ended, which its viewers are told.
      return Equal.equals(given, size) ? Effect.void : Effect.ignore(resize(found.entry, found.live, given))
    })
    return Effect.uninterruptible(this.sizing.withPermit(fit))
  }
}
