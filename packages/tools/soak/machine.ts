// The host's view of its sandbox. In a private pid namespace, every process that it can see is the soak's own.
import { readdirSync, readFileSync, readlinkSync } from "node:fs"
import { Result } from "effect"

export interface Process {
  readonly pid: number
  readonly zombie: boolean
  /** `custody-daemon`, `custody-helper`, `custody-keeper`, `custody-watchdog`, or else its arguments. */
  readonly name: string
}

const orEmpty = (read: () => string): string => Result.getOrElse(Result.try(read), () => "")

const processAt = (pid: number): ReadonlyArray<Process> => {
  const [, comm, state] = /\((.*)\) (.)/s.exec(orEmpty(() => readFileSync(`/proc/${pid}/stat`, "utf8"))) ?? []
  if (state === undefined) return []
  const command = orEmpty(() => readFileSync(`/proc/${pid}/cmdline`, "utf8")).replaceAll("\0", " ")
  const name = /custody-(?:daemon|helper|keeper|watchdog)/.exec(`${comm} ${command}`)?.[0] ?? `${comm}: ${command}`
  return [{ pid, zombie: state === "Z", name }]
}

/** All but the namespace's init and the host. */
export const processes = (): ReadonlyArray<Process> =>
  readdirSync("/proc")
    .map(Number)
    .filter((pid) => pid > 1 && pid !== process.pid)
    .flatMap(processAt)

/** A zombie has no program. Reading that link takes no descriptor, so this also works while they have run out. */
export const isAlive = (pid: number): boolean => orEmpty(() => readlinkSync(`/proc/${pid}/exe`)) !== ""

/** Whether none of this process's user ids is root's, and it has no capability. What it starts inherits both. */
export const isOrdinaryUser = (): boolean => {
  const status = readFileSync("/proc/self/status", "utf8")
  return /^Uid:(?:\t[1-9]\d*){4}$/m.test(status) && !/^Cap(?:Inh|Prm|Eff|Amb):\t0*[1-9a-f]/m.test(status)
}

/** Gives whether the process was still there. */
export const kill = (pid: number): boolean => Result.isSuccess(Result.try(() => process.kill(pid, "SIGKILL")))

/** What each of a process's descriptors refers to, without the runtime's own event queues. */
export const descriptors = (pid: number): ReadonlyArray<string> =>
  Result.getOrElse(
    Result.try(() => readdirSync(`/proc/${pid}/fd`)),
    () => [],
  )
    .map((fd) => orEmpty(() => readlinkSync(`/proc/${pid}/fd/${fd}`)))
    .filter((target) => target !== "" && !target.startsWith("anon_inode:"))
