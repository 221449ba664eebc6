// Linux's tables of listening TCP sockets, and which process holds which.
import { closeSync, openSync, read, readSync } from "node:fs"
import { promisify } from "node:util"
import { errnoOf } from "../../common/errno.ts"
import { linkProc, listProc } from "../../common/procfs.ts"
import { withReserve } from "../../common/reserve.ts"
import type { Steps } from "../../common/steps.ts"

/** Ports by their socket, as `/proc/PID/fd` spells it. */
export type Listeners = ReadonlyMap<string, number>

const listenState = "0A"
const tables = ["tcp", "tcp6"]
const pageSize = 4096
const page = Buffer.allocUnsafeSlow(pageSize)

/**
 * Adds the listeners in a piece of a table, and gives its unfinished row. The kernel lists listeners first, so at the first
 * connection it gives `undefined`, and reading stops there however many there are.
 */
const addRows = (text: string, found: Map<string, number>): string | undefined => {
  const rows = text.split("\n")
  const rest = rows.pop()
  for (const row of rows) {
    const [, address = "", , state, , , , , , inode] = row.trim().split(/ +/, 10)
    if (state === listenState) found.set(`socket:[${inode}]`, Number.parseInt(address.slice(-4), 16))
    else if (state !== "st") return undefined
  }
  return rest
}

const addListeners = (path: string, found: Map<string, number>): void => {
  const fd = openSync(path, "r")
  try {
    for (let rest: string | undefined = "", count; rest !== undefined && (count = readSync(fd, page)) > 0;) {
      rest = addRows(rest + page.toString("latin1", 0, count), found)
    }
  } finally {
    closeSync(fd)
  }
}

const addListenersOffThread = async (path: string, found: Map<string, number>): Promise<void> => {
  const [fd, buffer] = [openSync(path, "r"), Buffer.allocUnsafe(pageSize)]
  try {
    for (let rest: string | undefined = ""; rest !== undefined;) {
      const { bytesRead } = await promisify(read)(fd, buffer, 0, pageSize, null)
      rest = bytesRead === 0 ? undefined : addRows(rest + buffer.toString("latin1", 0, bytesRead), found)
    }
  } finally {
    closeSync(fd)
  }
}

/** After a burst of this many readings, there is at most one in this many milliseconds. */
const burst = 10
const perReading = 50

let lastReading: Promise<Listeners> | undefined
/** When the readings so far would be done, at that rate. */
let paidUntil = 0

/**
 * What listens on the host at about this moment, as far as that can be read. The kernel takes milliseconds over its tables,
 * so they are read on other threads, and a flood of calls shares the last reading.
 */
export const listenersNow = (): Promise<Listeners> => {
  const now = performance.now()
  if (lastReading !== undefined && paidUntil - now > burst * perReading) return lastReading
  paidUntil = Math.max(paidUntil, now) + perReading
  const found = new Map<string, number>()
  const readings = tables.map((table) => addListenersOffThread(`/proc/self/net/${table}`, found))
  return (lastReading = Promise.allSettled(readings).then(() => found))
}

/** All that listens in the network of this process. */
export const listenersAround = (pid: number | "self"): Listeners => {
  const found = new Map<string, number>()
  for (const table of tables) {
    try {
      withReserve(() => addListeners(`/proc/${pid}/net/${table}`, found))
    } catch (error) {
      // The process has gone or is not ours to read, or the system has no IPv6.
      if (!["ENOENT", "ESRCH", "EACCES", "EPERM"].includes(errnoOf(error))) throw error
    }
  }
  return found
}

/** The sockets that the processes hold, in the order of their descriptors. */
export function* socketsOf(pids: ReadonlyArray<number>): Steps<ReadonlyArray<string>> {
  const sockets: Array<string> = []
  for (const pid of pids) {
    for (const fd of (listProc(`${pid}/fd`) ?? []).toSorted((a, b) => a - b)) {
      const link = linkProc(`${pid}/fd/${fd}`)
      if (link?.startsWith("socket:")) sockets.push(link)
      yield
    }
  }
  return sockets
}

/** The ports of those sockets that listen. */
export const portsOf = (sockets: ReadonlyArray<string>, listeners: Listeners): ReadonlyArray<number> =>
  sockets.flatMap((socket) => listeners.get(socket) ?? [])

/** Whether the process has a network of its own, as in a sandbox. */
export const isIsolated = (pid: number): boolean => {
  const network = linkProc(`${pid}/ns/net`)
  return network !== undefined && network !== linkProc("self/ns/net")
}
