// The process table of Linux. Pids are given out in rising order, so new processes lie between the previous last pid
// and the present one, and the cost of finding them does not depend on how many others there are.
import { existsSync } from "node:fs"
import {
  hidesProcesses,
  isHidden,
  isOwnProc,
  listProc,
  readArgv,
  readLoad,
  readProc,
  readStat,
  refusalOfSignals,
} from "../../procfs.ts"
import { tokensIn } from "../../marker.ts"
import type { ProcessEntry, ProcessTable } from "./ProcessTable.ts"

/** Where the kernel stands in giving out pids. */
export interface PidCounter {
  readonly lastPid: number
  /** How many processes and threads have been made since boot, and how many are alive now. */
  readonly forks: number
  readonly tasks: number
}

/**
 * Pids cannot wrap around within this many milliseconds, so the count of forks, which is slow to read, may be that old.
 */
const forksLifetime = 20

const counterReader = (): (() => PidCounter) => {
  let forks = 0
  let counted = -Infinity
  return () => {
    const load = readLoad()
    if (performance.now() - counted > forksLifetime) {
      forks = Number(/^processes (\d+)/m.exec(readProc("stat") ?? "")?.[1] ?? 0)
      counted = performance.now()
    }
    return { ...load, forks }
  }
}

/**
 * The range of pids that were given out between two readings. Gives `undefined` if pids may have wrapped around, or if
 * a sandbox fakes the counter.
 */
export const issuedBetween = (
  then: PidCounter,
  now: PidCounter,
  pidMax: number,
): readonly [number, number] | undefined => {
  const real = then.lastPid > 0 && then.forks > 0
  const mayHaveLapped = now.forks - then.forks + now.tasks > pidMax / 2
  return real && !mayHaveLapped && now.lastPid >= then.lastPid ? [then.lastPid + 1, now.lastPid] : undefined
}

/**
 * A pid is given out a moment before it shows in /proc, so an absent one is tried again: at every look for this many
 * milliseconds, and then after pauses that double, which keeps the tries few however often we look.
 */
const usualBirthTime = 50
const longestBirthTime = 2000
/** A process that has died since the counter was read may have forked first, so the counter is read again. */
const maxRounds = 8
/** Beyond this many pids, listing /proc is cheaper than trying each. */
const maxProbes = 512

const get = (pid: number): ProcessEntry | undefined => {
  const stat = existsSync(`/proc/${pid}`) ? readStat(pid) : undefined
  return stat === undefined || stat.dead || stat.thread ? undefined : stat
}

// Gives `undefined` if the tokens cannot be told yet. An environment reads as empty in the middle of an exec, which is
// just when a new daemon is examined. And a process that dies during the read may have been a member that forked first.
const tokensOf = (pid: number): ReadonlyArray<string> | undefined => {
  const environment = readProc(`${pid}/environ`)
  if (environment) return tokensIn(environment)
  const stat = readStat(pid)
  return stat?.exiting === false && (stat.bare || environment === undefined) ? [] : undefined
}

/** Makes a table that reads `/proc`. */
export const makeProcTable = (): ProcessTable => {
  const readCounter = counterReader()
  let counter: PidCounter = { lastPid: 0, forks: 0, tasks: 0 }
  let pidMax: number | undefined
  const awaited = new Map<number, { readonly issued: number; due: number }>()

  /** Moves the counter on, and notes each pid that it passed. Gives whether there were any. */
  const advance = (time: number): boolean => {
    pidMax ??= Number(readProc("sys/kernel/pid_max") ?? 32768)
    const now = readCounter()
    const range = issuedBetween(counter, now, pidMax)
    const [first, last] = range ?? [1, Infinity]
    const pids =
      last - first < maxProbes
        ? Array.from({ length: last - first + 1 }, (_, index) => first + index)
        : (listProc("") ?? []).filter((pid) => pid >= first && pid <= last)
    for (const pid of pids) awaited.set(pid, { issued: time, due: time })
    const moved = now.lastPid !== counter.lastPid
    counter = now
    return moved
  }

  const newProcesses: ProcessTable["newProcesses"] = (skip) => {
    const time = performance.now()
    const found = new Map<number, ProcessEntry>()
    const resolved: Array<number> = []
    for (let round = 0, moved = true; moved && round < maxRounds; round++) {
      moved = advance(time) || round === 0
      for (const [pid, wait] of awaited) {
        if (wait.due > time) continue
        const skipped = skip(pid)
        const entry = skipped ? undefined : get(pid)
        if (entry !== undefined) found.set(pid, entry)
        if (skipped || entry !== undefined || time - wait.issued > longestBirthTime) resolved.push(pid)
        const age = time - wait.issued
        wait.due = time + (age < usualBirthTime ? 0.001 : age)
      }
    }
    // They are removed only at the end, so that none is forgotten if a read throws.
    for (const pid of resolved) awaited.delete(pid)
    return [...found.values()]
  }

  return {
    // Both count hundredths of a second since boot.
    now: () => Math.floor(Number.parseFloat(readProc("uptime") ?? "0") * 100) - 1,
    skipToNow: () => {
      counter = readCounter()
      awaited.clear()
    },
    refresh: async () => {
      if (!isOwnProc()) throw new Error("/proc is missing, or belongs to another pid namespace")
    },
    get,
    newProcesses,
    tokens: async (pids) => new Map(pids.map((pid) => [pid, tokensOf(pid)])),
    hides: (pid) => (pid > 0 ? isHidden(pid) : hidesProcesses() && refusalOfSignals(pid) === undefined),
    argv: readArgv,
  }
}
