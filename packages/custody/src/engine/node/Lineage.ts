import type { Entry, ProcessTable } from "./ProcessTable.ts"

/** For this many milliseconds after a session was last seen in use by its job, its id is taken not to have been reused. */
const sessionMemory = 1000

export interface Founding {
  readonly token: string
  /** No member is older than this, on the table's clock. */
  readonly since: number
  readonly leader: number
  /** Whether the leader has a session and a group of its own, both named by its pid. */
  readonly ownSession: boolean
}

/** What is known of one job's processes. The census adds to it. */
export class Lineage implements Founding {
  /** The leader's descendants, by pid. Some may have died since. */
  readonly held = new Map<number, Entry>()
  readonly released = new Map<number, Entry>()
  /** Until the leader is reaped, the kernel keeps its pid from everyone else. */
  leaderExited = false
  /** When that was, by `performance.now()`. */
  exitedAt = Infinity
  /** How many members have been found dead. */
  deaths = 0
  /** Nothing that is held lives, so whatever appears from now on descends from a released process. */
  sealed = false
  private anyReleased = false
  private sessionSeen: number | undefined

  readonly table: ProcessTable
  readonly token: string
  readonly since: number
  readonly leader: number
  readonly ownSession: boolean
  private readonly onGone: (pid: number) => void

  constructor(table: ProcessTable, job: Founding, onGone: (pid: number) => void) {
    this.table = table
    this.token = job.token
    this.since = job.since
    this.leader = job.leader
    this.ownSession = job.ownSession
    this.onGone = onGone
  }

  noteExit(): void {
    this.leaderExited = true
    this.exitedAt = performance.now()
    this.deaths++
    if (this.ownSession) this.sessionSeen = this.exitedAt
  }

  /** The members that live now, the leader first. */
  living(): ReadonlyArray<Entry> {
    const leader = this.leaderExited ? undefined : this.table.get(this.leader)
    const others = this.prune(this.held)
    this.prune(this.released)
    return leader?.ppid === process.pid && !this.released.has(this.leader) ? [leader, ...others] : others
  }

  /** The set for the leader's children. */
  get leadersSet(): Map<number, Entry> {
    return this.released.has(this.leader) ? this.released : this.held
  }

  /** The set that holds this very process, if it lives. */
  setOf(pid: number): Map<number, Entry> | undefined {
    if (pid === this.leader && !this.leaderExited) return this.leadersSet
    const set = this.released.has(pid) ? this.released : this.held
    return set.has(pid) && set.get(pid)?.start === this.table.get(pid)?.start ? set : undefined
  }

  /** The set for a member whose parent is gone. Its session is the only hint at which side it came from. */
  setForOrphan({ session }: Entry): Map<number, Entry> {
    const fromReleased = session !== this.leader && [...this.released.values()].some((one) => one.session === session)
    return this.sealed || fromReleased ? this.released : this.held
  }

  /** Whether the session that bears the leader's pid is still the job's. */
  ownsSession(): boolean {
    if (!this.leaderExited) return this.ownSession
    if (this.sessionSeen === undefined || this.table.get(this.leader) !== undefined) return false
    return performance.now() - this.sessionSeen < sessionMemory || this.living().some(this.inSession)
  }

  /** Draws the lasting conclusions from a listing of the members that began after the leader's exit. */
  conclude(members: ReadonlyArray<Entry>): void {
    this.sessionSeen = this.sessionSeen !== undefined && members.some(this.inSession) ? performance.now() : undefined
    if (members.length === 0 && this.anyReleased) this.sealed = true
  }

  /** Releases the members that have these pids, and their descendants apart from those to `keep`. */
  release(members: ReadonlyArray<Entry>, pids: ReadonlyArray<number>, keep: ReadonlyArray<number>): void {
    const going = new Set(members.filter(({ pid }) => pids.includes(pid)))
    for (const member of going) {
      this.held.delete(member.pid)
      this.released.set(member.pid, member)
      this.anyReleased = true
      for (const child of members) if (child.ppid === member.pid && !keep.includes(child.pid)) going.add(child)
    }
    if (going.size > 0 && going.size === members.length) this.sealed = true
  }

  private readonly inSession = ({ session }: Entry): boolean => session === this.leader

  private prune(set: Map<number, Entry>): ReadonlyArray<Entry> {
    for (const [pid, { start }] of set) {
      const now = this.table.get(pid)
      if (now?.start === start) {
        set.set(pid, now)
      } else {
        set.delete(pid)
        if (set === this.held) this.deaths++
        this.onGone(pid)
      }
    }
    return [...set.values()]
  }
}
