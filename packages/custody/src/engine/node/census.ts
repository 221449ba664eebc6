// Assigns each new process to its job: by its parent, else by its session, else, if it is an orphan, by its marker. One
// census serves all of an engine's jobs, so a process is examined once however many jobs there are.
import { setImmediate, setTimeout } from "node:timers/promises"
import { type Founding, Lineage } from "./Lineage.ts"
import type { Entry, ProcessTable } from "./ProcessTable.ts"

export interface Census {
  /** Call before a spawn. Gives the `since` of its lineage. */
  readonly expect: () => number
  /** Call after the spawn, in the same turn of the event loop. */
  readonly admit: (job: Founding) => Lineage
  /** Assigns all that was born before the call. Calls that come together share the work. */
  readonly update: () => Promise<void>
  readonly forget: (lineage: Lineage) => void
}

/** How many milliseconds an update waits for an orphan that is in the middle of an exec. */
const execTime = 500

/** Makes a census over a process table. */
export const makeCensus = (table: ProcessTable): Census => {
  const byToken = new Map<string, Lineage>()
  const byLeader = new Map<number, Lineage>()
  /** Admitted since the last look. Their pids need no examining, even if they have exited. */
  const newLeaders = new Set<number>()
  const byMember = new Map<number, Lineage>()
  const undecided = new Map<number, { readonly entry: Entry; readonly found: number }>()
  let reapers: ReadonlySet<number> | undefined
  /** When the table was last asked to look. */
  let lookedAt = 0

  /** An orphan goes to pid 1 or to a subreaper, and a subreaper outside the job is one of the host's ancestors. */
  const findReapers = (): ReadonlySet<number> => {
    const pids = new Set([0, 1])
    for (let pid = process.ppid; !pids.has(pid); pid = table.get(pid)?.ppid ?? 1) pids.add(pid)
    return pids
  }

  const isOrphan = ({ ppid }: Entry): boolean => (reapers ??= findReapers()).has(ppid) || table.get(ppid) === undefined

  /** `ps` shows the past, so a leader that has exited since the look began can still be listed, above its children. */
  const ledBy = (pid: number): Lineage | undefined => {
    const lineage = byLeader.get(pid)
    if (lineage === undefined || !lineage.leaderExited) return lineage
    return lineage.exitedAt >= lookedAt && table.get(pid)?.ppid === process.pid ? lineage : undefined
  }

  const unlist = (pid: number, lineage: Lineage): void => {
    if (byMember.get(pid) === lineage) byMember.delete(pid)
  }

  const assign = (entry: Entry, lineage: Lineage, set: Map<number, Entry>): true => {
    if (lineage.setOf(entry.pid) === undefined) set.set(entry.pid, entry)
    byMember.set(entry.pid, lineage)
    undecided.delete(entry.pid)
    return true
  }

  const assignByKin = (entry: Entry): boolean => {
    const leaders = ledBy(entry.ppid)
    if (leaders !== undefined) return assign(entry, leaders, leaders.leadersSet)
    const parents = byMember.get(entry.ppid)
    const set = parents?.setOf(entry.ppid)
    if (parents !== undefined && set !== undefined) return assign(entry, parents, set)
    const sessions = byLeader.get(entry.session)
    return sessions?.ownsSession() === true && assign(entry, sessions, sessions.setForOrphan(entry))
  }

  const assignAllByKin = (): void => {
    for (let progress = true; progress;) {
      progress = false
      for (const { entry } of undecided.values()) progress = assignByKin(entry) || progress
    }
  }

  const assignByMarker = async (orphans: ReadonlyArray<Entry>): Promise<void> => {
    const tokens = await table.tokens(orphans.map(({ pid }) => pid))
    for (const entry of orphans) {
      const own = tokens.get(entry.pid)
      const lineage = own?.map((token) => byToken.get(token)).find((found) => found !== undefined)
      if (lineage !== undefined) assign(entry, lineage, lineage.setForOrphan(entry))
      else if (own !== undefined) undecided.delete(entry.pid)
    }
  }

  /** Gives whether an orphan is worth waiting for. */
  const examine = async (): Promise<boolean> => {
    lookedAt = performance.now()
    await table.refresh()
    const [oldest] = byToken.values()
    if (oldest === undefined) return false
    const found = performance.now()
    for (const [pid, { entry }] of undecided) if (table.get(pid)?.start !== entry.start) undecided.delete(pid)
    for (const entry of table.newcomers((pid) => ledBy(pid) !== undefined || newLeaders.has(pid))) {
      if (entry.start >= oldest.since) undecided.set(entry.pid, { entry, found })
    }
    newLeaders.clear()
    assignAllByKin()
    const orphans = Array.from(undecided.values(), ({ entry }) => entry).filter(isOrphan)
    if (orphans.length > 0) await assignByMarker(orphans)
    assignAllByKin()
    // The children of an orphan that cannot be told yet share its fate. Without one, all that is left are strangers.
    // That includes a process whose parent has died since the orphans were picked, and whose marker is still unread.
    const unreadable = [...undecided.values()].filter(({ entry }) => orphans.includes(entry) || isOrphan(entry))
    if (unreadable.length === 0) undecided.clear()
    return unreadable.some((orphan) => found - orphan.found < execTime)
  }

  let last: Promise<void> = Promise.resolve()
  let next: Promise<void> | undefined

  const update = (): Promise<void> =>
    (next ??= last.then(() => {
      const run = setImmediate().then(async () => {
        next = undefined
        for (const end = performance.now() + execTime; (await examine()) && performance.now() < end;)
          await setTimeout(1)
      })
      last = run.catch(() => {})
      return run
    }))

  return {
    expect: () => {
      if (byToken.size === 0) table.skipToNow()
      return table.now()
    },
    admit: (job) => {
      const lineage: Lineage = new Lineage(table, job, (pid) => unlist(pid, lineage))
      byToken.set(job.token, lineage)
      byLeader.set(job.leader, lineage)
      newLeaders.add(job.leader)
      return lineage
    },
    update,
    forget: (lineage) => {
      byToken.delete(lineage.token)
      newLeaders.delete(lineage.leader)
      if (byLeader.get(lineage.leader) === lineage) byLeader.delete(lineage.leader)
      for (const pid of [...lineage.held.keys(), ...lineage.released.keys()]) unlist(pid, lineage)
    },
  }
}
