// How much of each terminal's output each session has seen.
import type { JobInfo } from "../model/Result.ts"

/** One session's position in one terminal. */
export interface ReadPosition {
  /** The cursor up to which output has been shown. */
  shown: number
  /** Where a wait looks for text. It lags behind `shown` if the model was shown output that it had not asked for. */
  sought: number
  /** The rows of the full screen that was shown last. */
  rows: ReadonlyArray<string> | undefined
  /** Output before this cursor is from before a restart, and the session has yet to be told so. Otherwise it is 0. */
  earlier: number
  /** Whether the person has allowed this session to type here until the terminal ends. */
  trusted: boolean
}

export class ReadPositions {
  /** By terminal, and then by session. Each inner map ends with the session that used the terminal last. */
  private readonly terminals = new Map<string, Map<string, ReadPosition>>()
  /** The cursor of each terminal that an agent left running before a restart. How much of it was shown is unknown. */
  private readonly inherited: Map<string, number>

  constructor(inherited: ReadonlyArray<JobInfo>) {
    this.inherited = new Map(inherited.map(({ id, cursor }) => [id, cursor]))
  }

  /** Gives the session's position, and makes it the session that is told when the terminal ends. */
  visit({ id }: JobInfo, session: string): ReadPosition {
    const sessions = this.terminals.get(id) ?? new Map<string, ReadPosition>()
    this.terminals.set(id, sessions)
    const earlier = this.inherited.get(id) ?? 0
    const position = sessions.get(session) ?? { shown: earlier, earlier, sought: 0, rows: undefined, trusted: false }
    sessions.delete(session)
    sessions.set(session, position)
    return position
  }

  unread({ id, cursor }: JobInfo, session: string): number {
    return cursor - (this.terminals.get(id)?.get(session)?.shown ?? this.inherited.get(id) ?? 0)
  }

  /** The session to notify. If a parent has used a subagent's terminal since the subagent did, that is the parent. */
  lastVisitor({ id, owner }: JobInfo): string | undefined {
    return [...(this.terminals.get(id)?.keys() ?? [])].at(-1) ?? owner
  }

  forget(id: string): void {
    this.terminals.delete(id)
    this.inherited.delete(id)
  }
}
