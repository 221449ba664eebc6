// What the host can do by itself when a job has lost both its keeper and the helper.
import { attempt } from "../../model/attempt.ts"
import { listProc, readStat, type Stat } from "../procfs.ts"

/** A process that refuses is gone, or was never ours to kill. */
const kill = (pid: number): void => void attempt(() => process.kill(pid, "SIGKILL"))

const relativesOf = (leader: Stat): ReadonlySet<number> => {
  const all = (listProc("") ?? []).flatMap((pid) => readStat(pid) ?? [])
  const found = new Set(all.filter(({ session }) => session === leader.pid).map(({ pid }) => pid))
  found.add(leader.pid)
  for (const parent of found) for (const { pid, ppid } of all) if (ppid === parent) found.add(pid)
  return found
}

/** If this very leader still exists, kills its session and all below that. Orphans in other sessions are lost. */
export const killUnsupervised = (pid: number, born: number): void => {
  try {
    const leader = readStat(pid)
    if (leader === undefined || leader.start >>> 0 !== born) return
    const relatives = relativesOf(leader)
    kill(-pid)
    relatives.forEach(kill)
  } catch {
    // Without /proc nothing is provably ours.
  }
}
