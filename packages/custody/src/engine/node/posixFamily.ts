// A job's processes on a system with sessions and signals.
import type { Delivery, Member, Target } from "../Engine.ts"
import { errnoOf } from "../../model/errno.ts"
import { claimReserve } from "../descriptorLimit.ts"
import { signalNumber } from "../../model/signals.ts"
import { type Census, makeCensus } from "./census.ts"
import type { ExpectFamily, StageFamily } from "./Family.ts"
import type { Lineage } from "./Lineage.ts"
import { Lookout } from "./Lookout.ts"
import type { Platform } from "../platform.ts"
import { type Outcomes, send } from "./posixSignals.ts"
import type { Entry } from "./ProcessTable.ts"
import { makeProcTable } from "./procTable.ts"
import { makePsTable } from "./psTable.ts"
import type { Watchdog } from "./Watchdog.ts"
import type { Report } from "../treeParts.ts"

/** A member outside the leader's group may fork between being listed and being killed, so SIGKILL goes round again. */
const maxKillRounds = 16
/** How often an empty listing is repeated because its last member died while it was made. */
const maxListings = 16

/** What the watchdog is to know of a lineage, in the words of its script. */
const factsOf = ({ leader, leaderExited, ownSession, held, released }: Lineage): ReadonlyArray<string> => [
  ...(leaderExited ? [] : [ownSession ? `session${leader}` : `${leader}`]),
  ...Array.from(held.values(), ({ pid, start }) => `${pid}_${start}`),
  ...Array.from(released.values(), ({ pid, start }) => `-${pid}_${start}`),
  ...[...released.values()]
    .filter(({ pid, session }) => pid === session && pid !== leader)
    .map(({ pid }) => `-session${pid}`),
]

interface Surroundings {
  readonly census: Census
  readonly kill: Platform["kill"]
  readonly report: Report
  /** Tells the watchdog of the job, or with `undefined` to leave it alone. */
  readonly watch: (facts: ReadonlyArray<string> | undefined) => void
  readonly releaseReserve: () => void
  readonly lookout: Lookout | undefined
}

const posixFamily = (
  lineage: Lineage,
  { census, kill, report, watch, releaseReserve, lookout }: Surroundings,
): StageFamily => {
  const { leader, table } = lineage
  let held = true
  /** The leader has exited and no member was left. None can appear after that. */
  let empty = false
  let unreadable = false
  /** Stands in for a listing that cannot be had, so that such a tree does not pass for empty. */
  let lastSeen: ReadonlyArray<Entry> = []

  const tellWatchdog = (): void => watch(held && !empty && !lineage.sealed ? factsOf(lineage) : undefined)

  /** Gives `undefined` if the last member has died since `deaths` was read, for it may have forked first. */
  const list = (deaths: number, exitedBefore: boolean): ReadonlyArray<Entry> | undefined => {
    if (lineage.held.size > 0) lastSeen = [...lineage.held.values()]
    const members = lineage.living()
    if (members.length === 0 && lineage.deaths > deaths) return undefined
    lastSeen = [...lineage.held.values()]
    if (exitedBefore) lineage.conclude(members)
    empty = exitedBefore && members.length === 0
    return members
  }

  /** Calls `use` in the same step in which the members were seen alive, or `blind` if they cannot be seen. */
  const withMembers = async <A>(use: (members: ReadonlyArray<Entry>) => A, blind: () => A): Promise<A> => {
    try {
      for (let listings = 0; listings < maxListings; listings++) {
        if (empty) return use([])
        const { deaths, leaderExited } = lineage
        await census.update()
        const members = empty ? [] : list(deaths, leaderExited)
        if (members === undefined) continue
        const result = use(members)
        unreadable = false
        tellWatchdog()
        return result
      }
    } catch (error) {
      if (!unreadable) report(`Cannot list the job's processes: ${errnoOf(error)}`)
      unreadable = true
    }
    return blind()
  }

  /** All that is provably ours without the table, as when `ps` cannot be run. */
  const leaderAlone = (): ReadonlyArray<Entry> =>
    lineage.leaderExited || lineage.released.has(leader)
      ? []
      : [{ pid: leader, ppid: process.pid, group: leader, session: leader, start: 0 }]

  const signal = async (name: NodeJS.Signals, target: Target): Promise<Delivery> => {
    const outcomes: Outcomes = new Map()
    const sendTo = (members: ReadonlyArray<Entry>): Outcomes => {
      const untried = members.filter(({ pid }) => !outcomes.has(pid))
      return send(kill, lineage, untried, name, target)
    }
    for (let rounds = name === "SIGKILL" && target === "tree" ? maxKillRounds : 1; rounds > 0; rounds--) {
      const tried = await withMembers(sendTo, () => sendTo(leaderAlone()))
      if (tried.size === 0) break
      for (const [pid, refusal] of tried) outcomes.set(pid, refusal)
    }
    return {
      leader: outcomes.has(leader) && outcomes.get(leader) === undefined,
      failures: [...outcomes].flatMap(([pid, code]) => (code === undefined || code === "ESRCH" ? [] : [{ pid, code }])),
    }
  }

  const members = (): Promise<ReadonlyArray<Member>> =>
    withMembers(
      (entries) => entries.map(({ pid, ppid }) => ({ pid, ppid, argv: table.argv(pid) })),
      () => [...leaderAlone(), ...lastSeen].map(({ pid, ppid }) => ({ pid, ppid, argv: [] })),
    )

  const look = (): void => void withMembers(tellWatchdog, tellWatchdog)

  tellWatchdog()
  lookout?.add(look)
  return {
    noteExit: () => {
      lineage.noteExit()
      // At once, while the session's id is still proof of membership.
      look()
    },
    members,
    signal,
    release: (pids, keep) =>
      withMembers(
        (entries) => lineage.release(entries, pids, keep),
        () => lineage.release([...leaderAlone(), ...lineage.held.values()], pids, keep),
      ),
    setHeld: (value) => {
      held = value
      tellWatchdog()
    },
    forget: () => {
      empty = true
      lookout?.delete(look)
      census.forget(lineage)
      releaseReserve()
      tellWatchdog()
    },
  }
}

/** The families of one engine's jobs. */
export const posixFamilies = ({ os, kill, run }: Platform, watchdog: Watchdog): ExpectFamily => {
  const census = makeCensus(os === "linux" ? makeProcTable() : makePsTable(run))
  const lookout = os === "linux" ? undefined : new Lookout()
  return ({ token, ownSession, grace, stopSignal }, report) => {
    const since = census.expect()
    const manner = `${(Math.min(grace, 2 ** 31) / 1000).toFixed(3)}:${signalNumber(stopSignal) ?? 0}`
    const watch: Surroundings["watch"] = (facts) =>
      facts === undefined ? watchdog.drop(token) : watchdog.hold(token, [manner, since, ...facts].join(" "), report)
    // Should the host die before it can name the leader, the marker finds it.
    watch([])
    const releaseReserve = claimReserve()
    return {
      born: (leader) =>
        posixFamily(census.admit({ token, since, leader, ownSession }), {
          census,
          kill,
          report,
          watch,
          releaseReserve,
          lookout,
        }),
      cancel: () => {
        watch(undefined)
        releaseReserve()
      },
    }
  }
}
