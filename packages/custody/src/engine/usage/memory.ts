// How much memory processes hold, from Linux's /proc.
import { readFile } from "node:fs/promises"
import { readProc, type Stat } from "../procfs.ts"

const bytesOf = (text: string | undefined, field: string): number | undefined => {
  const kibibytes = new RegExp(`^${field}:\\s*(\\d+)`, "m").exec(text ?? "")?.[1]
  return kibibytes === undefined ? undefined : Number(kibibytes) * 1024
}

let pageSize: number | undefined

/** Node does not tell it, but /proc gives our own size both in bytes and in pages. */
const readPageSize = (): number => {
  const ratio = (bytesOf(readProc("self/status"), "VmSize") ?? 0) / Number.parseInt(readProc("self/statm") ?? "")
  return ratio > 0 ? 2 ** Math.round(Math.log2(ratio)) : 4096
}

/** A process's resident bytes, those that it shares included. */
export const residentOf = ({ residentPages }: Stat): number => residentPages * (pageSize ??= readPageSize())

/** Each page is divided among the processes that map it. The kernel walks them all, so this is kept off the event loop. */
const shareOf = (stat: Stat): Promise<number> =>
  readFile(`/proc/${stat.pid}/smaps_rollup`, "latin1").then(
    (text) => bytesOf(text, "Pss") ?? 0,
    // Where a process that lives will not tell, it counts in full.
    (error) => (error.code === "ESRCH" || readProc(`${stat.pid}/statm`) === undefined ? 0 : residentOf(stat)),
  )

/** Between `vfork` and `exec`, a child shows its parent's memory as its own. */
const borrows = (child: Stat, parent: Stat | undefined): boolean =>
  child.forked && child.virtualBytes === parent?.virtualBytes && child.residentPages === parent.residentPages

/** The resident bytes of these processes together: the sum of their shares, and no less than the largest one holds. */
export const memoryOf = async (stats: ReadonlyArray<Stat>): Promise<number> => {
  const largest = stats.reduce((most, stat) => Math.max(most, residentOf(stat)), 0)
  if (stats.length < 2) return largest
  const byPid = new Map(stats.map((stat) => [stat.pid, stat]))
  let sum = 0
  for (const stat of stats) if (!borrows(stat, byPid.get(stat.ppid))) sum += await shareOf(stat)
  return Math.max(sum, largest)
}

/** The bytes that all of the machine's processes hold. */
export const machineMemory = (): number => {
  const text = readProc("meminfo")
  return (bytesOf(text, "AnonPages") ?? 0) + (bytesOf(text, "Mapped") ?? 0)
}
