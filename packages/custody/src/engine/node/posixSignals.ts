// Sends one signal to those members that a target names.
import type { Target } from "../Engine.ts"
import { errnoOf } from "../../model/errno.ts"
import type { Lineage } from "./Lineage.ts"
import type { Platform } from "../platform.ts"
import type { Entry } from "./ProcessTable.ts"

/** By pid: the errno with which it refused, or `undefined` if it took the signal. */
export type Outcomes = Map<number, string | undefined>

const refusalOf = (send: () => unknown): string | undefined => {
  try {
    send()
    return undefined
  } catch (error) {
    return errnoOf(error)
  }
}

/** The members must have been seen alive in this very step. */
export const send = (
  kill: Platform["kill"],
  { leader, ownSession, released }: Lineage,
  members: ReadonlyArray<Entry>,
  signal: NodeJS.Signals,
  target: Target,
): Outcomes => {
  const inGroup = ({ pid, group }: Entry): boolean => (ownSession ? group === leader : pid === leader)
  const isTarget = (member: Entry): boolean => {
    if (target === "tree") return true
    if (target === "group") return inGroup(member)
    return target === "leader" ? member.pid === leader : target.includes(member.pid)
  }
  const outcomes: Outcomes = new Map()
  const group = members.filter(inGroup)
  // One call for the whole group also reaches a child that is being forked right now, and a living member proves that
  // the group is ours. The call succeeds if anyone takes the signal, so each member is asked about beforehand.
  const wholeGroup = ownSession && (target === "tree" || target === "group") && group.length > 0
  if (wholeGroup && ![...released.values()].some(inGroup)) {
    const refusals = group.map(({ pid }) => refusalOf(() => process.kill(pid, 0)))
    const refusal = refusalOf(() => kill(-leader, signal))
    group.forEach(({ pid }, index) => outcomes.set(pid, refusals[index] ?? refusal))
  }
  for (const { pid } of members.filter((member) => isTarget(member) && !outcomes.has(member.pid))) {
    const refusal = refusalOf(() => kill(pid, signal))
    outcomes.set(pid, refusal)
  }
  return outcomes
}
