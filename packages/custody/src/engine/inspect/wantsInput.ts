// Tells whether a process waits for input, from the system call in which each of its threads sleeps.
import { Effect } from "../../effect.ts"
import { Unavailable } from "../../model/errors.ts"
import { errnoOf } from "../../model/errno.ts"
import { isHidden, linkProc, listProc, ptsPath, readProc, readStat, watchedByEpoll } from "../procfs.ts"
import { readPart } from "../files/openFile.ts"
import type { TreeContext } from "./traits.ts"

type WaitKind = "read" | "poll" | "select" | "epoll"

// These are the numbers of arm64, riscv64 and loong64.
const generic: Readonly<Record<number, WaitKind>> = {
  63: "read", // read
  65: "read", // readv
  76: "read", // splice
  207: "read", // recvfrom
  212: "read", // recvmsg
  73: "poll", // ppoll
  72: "select", // pselect6
  22: "epoll", // epoll_pwait
  441: "epoll", // epoll_pwait2
}

const x64: Readonly<Record<number, WaitKind>> = {
  0: "read", // read
  19: "read", // readv
  275: "read", // splice
  45: "read", // recvfrom
  47: "read", // recvmsg
  7: "poll", // poll
  271: "poll", // ppoll
  23: "select", // select
  270: "select", // pselect6
  232: "epoll", // epoll_wait
  281: "epoll", // epoll_pwait
  441: "epoll", // epoll_pwait2
}

const waits = new Map(Object.entries({ x64, arm64: generic, riscv64: generic, loong64: generic })).get(process.arch)

/** POLLIN or POLLRDNORM, which epoll numbers alike. */
const readable = 0x41
const maxDescriptors = 4096

/** `poll` and `select` keep their descriptors in the caller's memory. Nothing else is read from it. */
const readMemory = (pid: number, address: bigint, length: number): Buffer =>
  address === 0n ? Buffer.alloc(0) : readPart(`/proc/${pid}/mem`, length, address)

const polled = (pid: number, address: bigint, count: number): ReadonlyArray<number> => {
  const bytes = readMemory(pid, address, Math.min(count, maxDescriptors) * 8)
  return Array.from({ length: bytes.length >> 3 }, (_, index) => index * 8)
    .filter((offset) => bytes.readInt16LE(offset + 4) & readable)
    .map((offset) => bytes.readInt32LE(offset))
}

const selected = (pid: number, address: bigint, count: number): ReadonlyArray<number> => {
  const bits = readMemory(pid, address, Math.ceil(Math.min(count, maxDescriptors) / 8))
  return Array.from({ length: bits.length * 8 }, (_, fd) => fd).filter(
    (fd) => bits.readUInt8(fd >> 3) & (1 << (fd & 7)),
  )
}

/** The descriptors from which a thread is waiting to read. */
const awaitedBy = (pid: number, call: string): ReadonlyArray<number> => {
  const [number, first = "0", second = "0"] = call.split(" ")
  switch (waits?.[Number(number)]) {
    case "read":
      return [Number(first)]
    case "poll":
      return polled(pid, BigInt(first), Number(second))
    case "select":
      return selected(pid, BigInt(second), Number(first))
    case "epoll":
      return watchedByEpoll(pid, Number(first), readable)
    case undefined:
      return []
  }
}

const ptsMajor = 136

/** The path of a process's controlling terminal, if that is a pseudo-terminal. */
const terminalOf = (pid: number): string | undefined => {
  const device = readStat(pid)?.terminal ?? 0
  return ((device >> 8) & 0xfff) === ptsMajor ? ptsPath(device) : undefined
}

const isInput = (pid: number, fd: number, input: string): boolean => {
  const link = linkProc(`${pid}/fd/${fd}`)
  return (link === "/dev/tty" ? terminalOf(pid) : link) === input
}

/** Gives `undefined` for a process that we may not look into. */
const waitsFor = (pid: number, input: string): boolean | undefined => {
  if (isHidden(pid)) return undefined
  for (const thread of listProc(`${pid}/task`) ?? []) {
    const path = `${pid}/task/${thread}`
    const call = readProc(`${path}/syscall`)
    // The state rules out a thread that is gone, or was stopped in the middle of a read.
    const asleep = (): boolean => readStat(pid, thread)?.state === "S"
    if (call === undefined && asleep()) return undefined
    try {
      if (awaitedBy(pid, call ?? "running").some((fd) => isInput(pid, fd, input)) && asleep()) return true
    } catch (error) {
      // Its memory may have changed or gone if the thread has left that system call, which is no error.
      if (readProc(`${path}/syscall`) === call) throw error
    }
  }
  return false
}

/** Whether the input is still this process's to read. A daemon has left the job's session, and its input with it. */
const mayRead = (pid: number, { leaders }: TreeContext): boolean => {
  const stat = readStat(pid)
  return stat === undefined || (leaders.includes(stat.session) && [-1, stat.group].includes(stat.foreground))
}

const unavailable = (cause: string): Unavailable =>
  new Unavailable({
    reason: "InputDetection",
    message: `Cannot tell whether a job wants input: ${cause}. Wait for a prompt, a text or quiet instead.`,
  })

/**
 * Whether one of these processes sleeps in `read`, `poll`, `select` or `epoll` for that very input.
 *
 * The context's `input` is the child's end of it, as `readlink /proc/PID/fd/0` spells it: `/dev/pts/3`, `pipe:[1234]` or
 * `socket:[1234]`. A read from `/dev/tty` counts for the terminal behind it.
 */
export const wantsInput = Effect.fnUntraced(function* (
  list: Effect.Effect<ReadonlyArray<number>>,
  context: TreeContext,
  os: NodeJS.Platform,
): Effect.fn.Return<boolean, Unavailable> {
  if (os !== "linux") return yield* unavailable("only Linux shows what a process waits for")
  if (waits === undefined) return yield* unavailable(`the system calls of ${process.arch} are not known`)
  const pids = yield* list
  const answers = yield* Effect.try({
    try: () => pids.map((pid) => waitsFor(pid, context.input ?? "") ?? (mayRead(pid, context) ? undefined : false)),
    catch: (error) => unavailable(`/proc gave ${errnoOf(error)}`),
  })
  const closed = pids[answers.indexOf(undefined)]
  if (answers.includes(true) || closed === undefined) return answers.includes(true)
  return yield* unavailable(`the system does not let this user look into process ${closed}`)
})
