// Lists the descriptors that this process has open and the processes that it has started. It shares no code with the
// engines, because it is what checks them.
import { spawnSync } from "node:child_process"
import { fstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs"
import { attempt } from "../model/attempt.ts"

/** Inherited by every process that is started during a check, so that one which loses its parent is still found. */
export const markerName = "EFFECT_CUSTODY_LEAK_CHECK"

export interface ProcessRow {
  readonly pid: number
  readonly ppid: number
  readonly zombie: boolean
  readonly command: string
  readonly marker: string | undefined
}

const orElse = (read: () => string): string => attempt(read) ?? ""
const procFile = (pid: number, name: string): string => orElse(() => readFileSync(`/proc/${pid}/${name}`, "utf8"))
const marker = new RegExp(`(?:^|\\0)${markerName}=([^\\0]*)`)

const fromProc = (pid: number): ReadonlyArray<ProcessRow> => {
  const [, name, state, ppid] = /\((.*)\) (\S) (\d+)/s.exec(procFile(pid, "stat")) ?? []
  if (name === undefined) return []
  const command = procFile(pid, "cmdline").replaceAll("\0", " ").trim() || name
  return [
    { pid, ppid: Number(ppid), zombie: state === "Z", command, marker: marker.exec(procFile(pid, "environ"))?.[1] },
  ]
}

const fromPs = (): ReadonlyArray<ProcessRow> => {
  const ps = spawnSync("ps", ["-A", "-o", "pid=,ppid=,stat=,command="], { encoding: "utf8" })
  return [...(ps.stdout ?? "").matchAll(/^\s*(\d+)\s+(\d+)\s+(\S)\S*\s+(.*)$/gm)]
    .map(([, pid, ppid, state, command = ""]) => ({
      pid: Number(pid),
      ppid: Number(ppid),
      zombie: state === "Z",
      command,
      marker: undefined,
    }))
    .filter(({ pid }) => pid !== ps.pid)
}

const onLinux = process.platform === "linux"

export const allPids = (): ReadonlySet<number> =>
  new Set(onLinux ? readdirSync("/proc").map(Number).filter(Number.isInteger) : fromPs().map(({ pid }) => pid))

/** The processes that are not among `before`, and descend from this one or carry its token. */
export const processesSince = (before: ReadonlySet<number>, token: string): ReadonlyArray<ProcessRow> => {
  const isNew = (pid: number): boolean => !before.has(pid)
  const rows = onLinux ? [...allPids()].filter(isNew).flatMap(fromProc) : fromPs().filter(({ pid }) => isNew(pid))
  const ours = new Set(rows.filter((row) => row.ppid === process.pid || row.marker?.split(":").includes(token)))
  for (const parent of ours) for (const row of rows) if (row.ppid === parent.pid) ours.add(row)
  return [...ours]
}

/** Each open descriptor, with what it refers to where the system tells. */
export const openDescriptors = (): ReadonlyArray<string> => {
  if (process.platform === "win32") return []
  // The listing includes the descriptor that it was read with, which is closed by now.
  if (!onLinux) return readdirSync("/dev/fd").filter((fd) => attempt(() => fstatSync(Number(fd))))
  return readdirSync("/proc/self/fd")
    .map((fd) => `${fd} ${orElse(() => readlinkSync(`/proc/self/fd/${fd}`))}`)
    .filter((entry) => !/^\d+ (?:$|anon_inode:)/.test(entry))
}
