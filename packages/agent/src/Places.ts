// What has been typed into each terminal, and how much of it each session has seen.
import { Semaphore } from "effect"
import type { JobInfo } from "effect-custody"
import { nothingTyped, type Typed } from "./typing.ts"

/** One session's place in one terminal. */
export interface Place {
  /** The cursor up to which output has been shown. */
  shown: number
  /** Where a wait looks for text. It lags behind `shown` while the model has only had a glimpse. */
  sought: number
  /** The rows of the full screen that was shown last. */
  rows: ReadonlyArray<string> | undefined
  /** Output before this cursor is from before a restart, and the session has yet to be told so. Otherwise it is 0. */
  earlier: number
  /** Whether the person has let this session type here for good. */
  trusted: boolean
}

export interface Keyboard {
  typed: Typed
  /** Held from the check of some input until it is sent, so that two halves of a command cannot pass side by side. */
  readonly lock: Semaphore.Semaphore
}

interface Terminal {
  readonly keyboard: Keyboard
  /** The session that came last is last. */
  readonly places: Map<string, Place>
}

export class Places {
  private readonly terminals = new Map<string, Terminal>()
  /** The cursor of each terminal that an earlier agent has left. What was shown of it, or typed there, is unknown. */
  private readonly inherited: Map<string, number>

  constructor(inherited: ReadonlyArray<JobInfo>) {
    this.inherited = new Map(inherited.map(({ id, cursor }) => [id, cursor]))
  }

  private terminal({ id, kind }: JobInfo): Terminal {
    // Leftovers inherit the input of the job that left them, with whatever was half typed there.
    const typed = { ...nothingTyped, certain: kind !== "leftovers" && !this.inherited.has(id) }
    const terminal = this.terminals.get(id) ?? { keyboard: { typed, lock: Semaphore.makeUnsafe(1) }, places: new Map() }
    this.terminals.set(id, terminal)
    return terminal
  }

  keyboardOf(info: JobInfo): Keyboard {
    return this.terminal(info).keyboard
  }

  /** From now on, it is this session that is told of the terminal's ending. */
  visit(info: JobInfo, session: string): Place {
    const { places } = this.terminal(info)
    const earlier = this.inherited.get(info.id) ?? 0
    const place = places.get(session) ?? { shown: earlier, earlier, sought: 0, rows: undefined, trusted: false }
    places.delete(session)
    places.set(session, place)
    return place
  }

  unread(info: JobInfo, session: string): number {
    return info.cursor - (this.terminals.get(info.id)?.places.get(session)?.shown ?? this.inherited.get(info.id) ?? 0)
  }

  /** A parent that has taken up a subagent's terminal hears of it in the subagent's place. */
  lastVisitor({ id, owner }: JobInfo): string | undefined {
    return [...(this.terminals.get(id)?.places.keys() ?? [])].at(-1) ?? owner
  }

  forget(id: string): void {
    this.terminals.delete(id)
    this.inherited.delete(id)
  }
}
