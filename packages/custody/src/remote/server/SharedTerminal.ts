// A job's terminal, as shared by the viewers that are attached to it. Their keys go through one `Typist`, and the job
// has the size of the viewer that last attached, typed or resized. Read-only viewers are not counted.
import { Effect, Equal, Semaphore } from "../../effect.ts"
import type { Refused } from "../../model/errors.ts"
import type { TerminalSize } from "../../model/options.ts"
import type { Entry, Live } from "../../job/Entry.ts"
import { resize } from "../../job/io/terminal.ts"
import { Typist } from "../../job/io/Typist.ts"
import type { Window } from "../../output/screen/Window.ts"

/** A job that a viewer has asked for. */
export interface ViewedJob {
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
  private readonly typist: Typist
  private readonly job: ViewedJob

  private constructor(job: ViewedJob) {
    this.job = job
    this.typist = Typist.of(job.entry, job.live)
  }

  static of(job: ViewedJob): SharedTerminal {
    const terminal = ofJobs.get(job.live) ?? new SharedTerminal(job)
    ofJobs.set(job.live, terminal)
    return terminal
  }

  has(window: Window): boolean {
    return this.windows.includes(window)
  }

  /** Adds the window if it is new, and resizes the job to fit it. */
  fitTo(window: Window): Effect.Effect<void> {
    return Effect.suspend(() => {
      if (this.isFittedTo(window)) return Effect.void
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
    const typed = this.typist.type(keys)
    return this.has(window) && !lostFocus.equals(keys) ? Effect.andThen(this.fitTo(window), typed) : typed
  }

  private isFittedTo(window: Window): boolean {
    return this.windows.at(-1) === window && window.fits(this.size)
  }

  private get size(): TerminalSize {
    const { cols = 0, rows = 0 } = this.job.live.output.size ?? {}
    return { cols, rows }
  }

  /** When the last viewer has left, the job gets its own size back, unless its owner has given it another meanwhile. */
  private get fit(): Effect.Effect<void> {
    const fit = Effect.suspend(() => {
      const { size, sizes, job } = this
      const own = sizes !== undefined && Equal.equals(sizes.given, size) ? sizes.own : size
      const given = this.windows.at(-1)?.size ?? own
      this.sizes = { own, given }
      // A resize fails only if the job has ended, which its viewers are told.
      return Equal.equals(given, size) ? Effect.void : Effect.ignore(resize(job.entry, job.live, given))
    })
    return Effect.uninterruptible(this.sizing.withPermit(fit))
  }
}
