// Reads Linux's /proc. The files are made in memory on demand, so synchronous reads are the cheap ones.
import { closeSync, openSync, readdirSync, readlinkSync, readSync } from "node:fs"
import { errnoFrom, errnoOf } from "../model/errno.ts"
import { withReserve } from "./descriptorLimit.ts"
import { attempt } from "../model/attempt.ts"

const hidden = new Set(["ENOENT", "ESRCH", "EACCES", "EPERM"])

/**
 * Runs a read of `/proc`, and gives `undefined` if the process is gone or may not be inspected. Any other error, such as
 * EMFILE, is thrown, since it says nothing about the process and must not be mistaken for its death.
 */
export const unlessHidden = <A>(read: () => A): A | undefined => {
  try {
    return withReserve(read)
  } catch (error) {
    if (hidden.has(errnoOf(error))) return undefined
    throw error
  }
}

const scratch = Buffer.allocUnsafeSlow(16 * 1024)

/** Reads a file under `/proc` as Latin-1. Gives `undefined` if it is gone or may not be read. */
export const readProc = (path: string): string | undefined =>
  unlessHidden(() => {
    const fd = openSync(`/proc/${path}`, "r")
    try {
      let text = ""
      for (let count; (count = readSync(fd, scratch, 0, scratch.length, null)) > 0;) {
        text += scratch.toString("latin1", 0, count)
      }
      return text
    } finally {
      closeSync(fd)
    }
  })

/** The numbered entries of a folder under `/proc`, or `undefined` if it is gone or not ours to read. */
export const listProc = (path: string): ReadonlyArray<number> | undefined =>
  unlessHidden(() => readdirSync(`/proc/${path}`).map(Number).filter(Number.isInteger))

/** The target of a link under `/proc`, or `undefined` if it is gone or not ours to read. */
export const linkProc = (path: string): string | undefined => unlessHidden(() => readlinkSync(`/proc/${path}`))

/** The first word after the field's name, in a file such as `status` or `meminfo`. */
export const fieldOf = (text: string | undefined, name: string): string | undefined =>
  new RegExp(`^${name}:[ \\t]*(\\S+)`, "m").exec(text ?? "")?.[1]

/** The host's own `status`, which is empty where it cannot be read. */
export const ownStatus = (): string => attempt(() => readProc("self/status")) ?? ""

/** How many processes and threads the machine has, and the pid that it gave out last. Both are 0 if it does not tell. */
export const readLoad = (): { readonly tasks: number; readonly lastPid: number } => {
  const [, tasks = 0, lastPid = 0] = /\/(\d+) (\d+)/.exec(readProc("loadavg") ?? "") ?? []
  return { tasks: Number(tasks), lastPid: Number(lastPid) }
}

/** What each of a process's descriptors refers to, or `undefined` if the process is gone or may not be inspected. */
export const descriptorsOf = (pid: number | "self"): ReadonlyMap<number, string | undefined> | undefined => {
  const fds = listProc(`${pid}/fd`)
  return fds && new Map(fds.map((fd) => [fd, linkProc(`${pid}/fd/${fd}`)]))
}

const O_ACCMODE = 3

/** Whether the process has opened this descriptor for writing. */
export const isWritable = (pid: number, fd: number): boolean =>
  (Number.parseInt(fieldOf(readProc(`${pid}/fdinfo/${fd}`), "flags") ?? "0", 8) & O_ACCMODE) !== 0

/** The descriptors that one of the process's `epoll` instances watches for any of these events. */
export const watchedByEpoll = (pid: number, epoll: number, events: number): ReadonlyArray<number> =>
  Array.from(readProc(`${pid}/fdinfo/${epoll}`)?.matchAll(/^tfd: *(\d+) events: *(\w+)/gm) ?? [])
    .filter(([, , mask = ""]) => Number.parseInt(mask, 16) & events)
    .map(([, fd]) => Number(fd))

let hides: boolean | undefined

/** Whether `/proc` is mounted with `hidepid`, so that it leaves out the processes that this user may not look into. */
export const hidesProcesses = (): boolean =>
  (hides ??=
    readProc("self/mounts")
      ?.match(/^\S+ \/proc .*/gm)
      ?.at(-1)
      ?.includes("hidepid=") === true)

/** The errno with which the process, or the group of a negative pid, would refuse a signal. Nothing is sent. */
export const refusalOfSignals = (pid: number): string | undefined => errnoFrom(() => process.kill(pid, 0))

/** Whether the process exists, but `/proc` does not show it. */
export const isHidden = (pid: number): boolean =>
  hidesProcesses() && readStat(pid) === undefined && refusalOfSignals(pid) !== "ESRCH"

/**
 * Whether the process exists, but this user may not look into it. That is so for another user's, for one that has gained
 * privileges, and for one that forbids it, as `ssh-agent` does.
 */
export const isClosed = (pid: number): boolean => {
  const refusal = errnoFrom(() => readlinkSync(`/proc/${pid}/cwd`))
  if (refusal === undefined) return false
  return refusal === "EACCES" ? readStat(pid)?.exiting === false : isHidden(pid)
}

let own: boolean | undefined

/**
 * Whether `/proc` is mounted and uses the host's pids. Inside a pid namespace it may show those of another namespace.
 */
export const isOwnProc = (): boolean => (own ??= linkProc("self") === `${process.pid}`)

/**
 * The name of the pipe behind this descriptor of the process, such as `pipe:[1234]`. Gives `undefined` for anything
 * else.
 */
export const pipeOf = (pid: number, fd: number): string | undefined => {
  const name = attempt(() => (isOwnProc() ? linkProc(`${pid}/fd/${fd}`) : undefined))
  return name?.startsWith("pipe:") ? name : undefined
}

/** The fields of `/proc/PID/stat` that engines use. */
export interface Stat {
  readonly pid: number
  readonly name: string
  readonly ppid: number
  readonly group: number
  readonly session: number
  /** The device number of its controlling terminal, or 0. */
  readonly terminal: number
  /** The process group that may read from that terminal. */
  readonly foreground: number
  /** A letter, such as `S` while it sleeps and `T` while it is suspended. */
  readonly state: string
  /** Clock ticks from boot to its birth. */
  readonly start: number
  /** A zombie. A process whose first thread alone has exited is not one. */
  readonly dead: boolean
  /** It is a secondary thread of some process, or a kernel thread. */
  readonly thread: boolean
  /** It still runs the program of the process that forked it. */
  readonly forked: boolean
  readonly exiting: boolean
  /** The number of the signal of which it is dying or has died, or 0. */
  readonly fatalSignal: number
  /** It has finished loading its program, and was given no environment. */
  readonly bare: boolean
  /** Milliseconds of CPU time: its own, and that of the children that it has reaped. */
  readonly cpu: number
  readonly reapedCpu: number
  readonly virtualBytes: number
  readonly residentPages: number
}

/** The length of a clock tick in milliseconds. */
const clockTick = 10
const exitingFlag = 0x4
const signaledFlag = 0x400
const forkedFlag = 0x40
const kernelThreadFlag = 0x200000

/** The status of a process, or of one of its threads. Gives `undefined` if there is none. */
export const readStat = (pid: number, thread?: number): Stat | undefined => {
  const text = readProc(thread === undefined ? `${pid}/stat` : `${pid}/task/${thread}/stat`)
  if (!text) return undefined
  // The name may hold anything, brackets and spaces too. Fields are numbered as in proc_pid_stat(5).
  const nameEnd = text.lastIndexOf(")")
  const fields = text.slice(nameEnd + 2).split(" ")
  const field = (number: number): number => Number(fields[number - 3])
  return {
    pid,
    name: text.slice(text.indexOf("(") + 1, nameEnd),
    ppid: field(4),
    group: field(5),
    session: field(6),
    terminal: field(7),
    foreground: field(8),
    state: fields[0] ?? "",
    start: field(22),
    dead: (fields[0] === "Z" || fields[0] === "X") && field(20) <= 1,
    thread: field(38) === -1 || (field(9) & kernelThreadFlag) !== 0,
    forked: (field(9) & forkedFlag) !== 0,
    exiting: (field(9) & exitingFlag) !== 0,
    fatalSignal: field(9) & signaledFlag ? field(52) & 0x7f : 0,
    bare: field(26) !== 0 && field(50) === field(51),
    cpu: (field(14) + field(15)) * clockTick,
    reapedCpu: (field(16) + field(17)) * clockTick,
    virtualBytes: field(23),
    residentPages: field(24),
  }
}

/** A process's arguments, or its name alone where they cannot be read. */
export const readArgv = (pid: number): ReadonlyArray<string> => {
  const bytes = readProc(`${pid}/cmdline`) || (readStat(pid)?.name ?? "unknown")
  const words = Buffer.from(bytes, "latin1").toString().split("\0")
  // A program that sets its title fills the rest of its old arguments with NULs or spaces.
  const argv = words.slice(0, Math.max(1, words.findLastIndex((word) => word !== "") + 1))
  return argv.length === 1 ? argv.map((title) => title.trimEnd()) : argv
}

/** The path of the pseudo-terminal with this device number, whose minor part is split around the major. */
export const ptsPath = (device: number): string => `/dev/pts/${(device & 0xff) | ((device >>> 12) & 0xfff00)}`
