// How much memory processes hold, from Linux's /proc.
import { readFile } from "node:fs/promises"
import { fieldOf, readProc, type Stat } from "../procfs.ts"

const bytesOf = (text: string | undefined, field: string): number | undefined => {
  const kibibytes = fieldOf(text, field)
  return kibibytes === undefined ? undefined : Number(kibibytes) * 1024
}

let pageSize: number | undefined

/** Node does not expose the page size, but `/proc` gives the host's own size both in bytes and in pages. */
const readPageSize = (): number => {
  const ratio = (bytesOf(readProc("self/status"), "VmSize") ?? 0) / Number.parseInt(readProc("self/statm") ?? "")
  return ratio > 0 ? 2 ** Math.round(Math.log2(ratio)) : 4096
}

/** A process's resident bytes, those that it shares included. */
export const residentOf = ({ residentPages }: Stat): number => residentPages * (pageSize ??= readPageSize())

/**
 * A process's proportional share (PSS) of its pages. The kernel walks every page for this, so the read is asynchronous.
 */
const shareOf = (stat: Stat): Promise<number> =>
  readFile(`/proc/${stat.pid}/smaps_rollup`, "latin1").then(
    (text) => bytesOf(text, "Pss") ?? 0,
    // A living process whose share cannot be read counts with its whole resident size.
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
