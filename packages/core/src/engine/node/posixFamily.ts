import type { Delivery, Member, Target } from "../Engine.ts"
import { errnoOf } from "../errno.ts"
import type { Census } from "./census.ts"
import type { Family, Report } from "./Family.ts"
import type { Lineage } from "./Lineage.ts"
import type { Platform } from "./platform.ts"
import type { Entry } from "./ProcessTable.ts"

/** A member outside the leader's group may fork between being listed and being killed, so SIGKILL goes round again. */
const maxKillRounds = 16

const refusalOf = (send: () => unknown): string | undefined => {
  try {
    send()
    return undefined
  } catch (error) {
    return errnoOf(error)
  }
}

/** The family of a job on a system with sessions and signals. */
export const posixFamily = (census: Census, lineage: Lineage, kill: Platform["kill"], report: Report): Family => {
  const { leader, table } = lineage
  let unreadable = false

  /** Where the table cannot be read, as when descriptors run out, only the leader is provably ours. */
  const look = async <A>(read: () => A, blind: (leaderAlone: ReadonlyArray<Entry>) => A): Promise<A> => {
    try {
      await census.update()
      const result = read()
      unreadable = false
      return result
    } catch (error) {
      if (!unreadable) report(`Cannot list the job's processes: ${errnoOf(error)}`)
      unreadable = true
      const entry = { pid: leader, ppid: process.pid, group: leader, session: leader, start: 0 }
      return blind(lineage.leaderExited || lineage.released.has(leader) ? [] : [entry])
    }
  }

  // A member that has died since the update may have forked first, so the list counts only once nobody drops out of it.
  const settled = async <A>(use: (members: ReadonlyArray<Entry>) => A, blind = use): Promise<A> => {
    for (let round = 1; ; round++) {
      const exited = lineage.leaderExited
      const result = await look(
        () => {
          const before = lineage.held.size + (exited || lineage.released.has(leader) ? 0 : 1)
          const members = lineage.living()
          if (members.length === 0 && before > 0 && round < 3) return undefined
          if (exited) lineage.conclude(members)
          return { value: use(members) }
        },
        (members) => ({ value: blind(members) }),
      )
      if (result !== undefined) return result.value
    }
  }

  const inGroup = ({ pid, group }: Entry): boolean => (lineage.ownSession ? group === leader : pid === leader)

  const isTarget = (target: Target, member: Entry): boolean => {
    if (target === "tree") return true
    if (target === "group") return inGroup(member)
    return target === "leader" ? member.pid === leader : target.includes(member.pid)
  }

  /** Gives the refusal, if any, for each member that it tried. */
  const send = (
    signal: NodeJS.Signals,
    target: Target,
    members: ReadonlyArray<Entry>,
  ): ReadonlyMap<number, string | undefined> => {
    const outcomes = new Map<number, string | undefined>()
    const group = members.filter(inGroup)
    // One call for the whole group also reaches a child that is being forked right now. A living member proves that
    // the group is ours. The call succeeds if anyone takes the signal, so each member is asked about beforehand.
    const wholeGroup = lineage.ownSession && (target === "tree" || target === "group") && group.length > 0
    if (wholeGroup && ![...lineage.released.values()].some(inGroup)) {
      const refusals = group.map(({ pid }) => refusalOf(() => process.kill(pid, 0)))
      const refusal = refusalOf(() => kill(-leader, signal))
      group.forEach(({ pid }, index) => outcomes.set(pid, refusals[index] ?? refusal))
    }
    for (const { pid } of members.filter((member) => isTarget(target, member) && !outcomes.has(member.pid))) {
      outcomes.set(
        pid,
        refusalOf(() => kill(pid, signal)),
      )
    }
    return outcomes
  }

  const signal = async (name: NodeJS.Signals, target: Target): Promise<Delivery> => {
    const outcomes = new Map<number, string | undefined>()
    const untried = ({ pid }: Entry): boolean => !outcomes.has(pid)
    for (let round = name === "SIGKILL" && target === "tree" ? maxKillRounds : 1; round > 0; round--) {
      const tried = await settled((members) => send(name, target, members.filter(untried)))
      if (tried.size === 0) break
      for (const [pid, refusal] of tried) outcomes.set(pid, refusal)
    }
    return {
      leader: outcomes.has(leader) && outcomes.get(leader) === undefined,
      failures: [...outcomes].flatMap(([pid, code]) => (code === undefined || code === "ESRCH" ? [] : [{ pid, code }])),
    }
  }

  const members = (): Promise<ReadonlyArray<Member>> =>
    settled(
      (entries) => entries.map(({ pid, ppid }) => ({ pid, ppid, argv: table.argv(pid) })),
      (entries) => [...entries, ...lineage.held.values()].map(({ pid, ppid }) => ({ pid, ppid, argv: [] })),
    )

  return {
    noteExit: () => {
      lineage.noteExit()
      // At once, while the session's id is still proof of membership.
      void settled(() => {})
    },
    members,
    signal,
    release: (pids) =>
      look(
        () => {
          lineage.release(pids)
          return lineage.livingReleased().map(({ pid }) => pid)
        },
        () => [...lineage.released.keys()],
      ),
    forget: () => census.forget(lineage),
  }
}
