// What the tools remember of each terminal: what was typed into it, and how much of its output each session has seen.
import { Semaphore } from "../effect.ts"
import type { JobInfo } from "../model/Result.ts"
import { nothingTyped, type TypingState } from "./typing.ts"

/** One session's position in one terminal. */
export interface ReadPosition {
  /** The cursor up to which output has been shown. */
  shown: number
  /** Where a wait begins to look for text. It lags behind `shown` if the model was shown output without asking. */
  searchFrom: number
  /** The rows of the full screen that was shown last. */
  rows: ReadonlyArray<string> | undefined
  /** The terminal's `restartCursor`, until the session has been told of the restart. After that it is 0. */
  restartCursor: number
  /** Whether the user has allowed this session to type here until the terminal ends. */
  trusted: boolean
}

export interface TerminalState {
  /** This lets a permission check see a whole line, even if the line was typed in pieces. */
  typed: TypingState
  /** Held from the check of some input until it is sent, so that two calls cannot each pass with half of a command. */
  readonly inputLock: Semaphore.Semaphore
  /** Where its output stood when this agent took it over after a restart, or else 0. */
  readonly restartCursor: number
  /** By session. The session that used the terminal last comes last. */
  readonly positions: Map<string, ReadPosition>
}

const initialState = (certain: boolean, restartCursor: number): TerminalState => ({
  typed: { ...nothingTyped, certain },
  inputLock: Semaphore.makeUnsafe(1),
  restartCursor,
  positions: new Map(),
})

export class TerminalStates {
  private readonly states: Map<string, TerminalState>

  /** Takes the terminals that were kept over a restart. What was typed into those, or shown of them, is unknown. */
  constructor(kept: ReadonlyArray<JobInfo>) {
    this.states = new Map(kept.map(({ id, cursor }) => [id, initialState(false, cursor)]))
  }

  of({ id, kind }: JobInfo): TerminalState {
    // Leftovers inherit the input of the job that left them, with whatever was half typed there.
    const state = this.states.get(id) ?? initialState(kind !== "leftovers", 0)
    this.states.set(id, state)
    return state
  }

  /** Whether a tool has shown or used the job. */
  has(id: string): boolean {
    return this.states.has(id)
  }

  /** Gives the session's position, and makes it the session that is told when the terminal ends. */
  positionOf(info: JobInfo, session: string): ReadPosition {
    const { positions, restartCursor } = this.of(info)
    const initial = { shown: restartCursor, restartCursor, searchFrom: 0, rows: undefined, trusted: false }
    const position = positions.get(session) ?? initial
    positions.delete(session)
    positions.set(session, position)
    return position
  }

  unreadBytes({ id, cursor }: JobInfo, session: string): number {
    const state = this.states.get(id)
    return cursor - (state?.positions.get(session)?.shown ?? state?.restartCursor ?? 0)
  }

  /** The session that used the terminal last, or else its owner. That can be the parent of the subagent that owns it. */
  sessionToNotify({ id, owner }: JobInfo): string | undefined {
    return [...(this.states.get(id)?.positions.keys() ?? [])].at(-1) ?? owner
  }

  forget(id: string): void {
    this.states.delete(id)
  }
}
