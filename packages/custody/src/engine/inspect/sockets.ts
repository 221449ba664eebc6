// Linux's tables of listening TCP sockets, and which process holds which.
import { closeSync, openSync, readSync } from "node:fs"
import { setImmediate } from "node:timers/promises"
import { errnoOf } from "../../model/errno.ts"
import { linkProc, listProc } from "../procfs.ts"
import { withReserve } from "../reserve.ts"

/** Ports by their socket, as `/proc/PID/fd` spells it. */
export type Listeners = ReadonlyMap<string, number>

const listenState = "0A"
const page = Buffer.allocUnsafeSlow(4096)

/** The kernel lists listeners first, so reading stops at the first connection, however many there are. */
const addListeners = (path: string, found: Map<string, number>): void => {
  const fd = openSync(path, "r")
  try {
    for (let rest = "", count; (count = readSync(fd, page, 0, page.length, null)) > 0;) {
      const rows = (rest + page.toString("latin1", 0, count)).split("\n")
      rest = rows.pop() ?? ""
      for (const row of rows) {
        const [, address = "", , state, , , , , , inode] = row.trim().split(/ +/, 10)
        if (state === listenState) found.set(`socket:[${inode}]`, Number.parseInt(address.slice(-4), 16))
        else if (state !== "st") return
      }
    }
  } finally {
    closeSync(fd)
  }
}

/** All that listens in the network of this process. */
export const listenersAround = (pid: number | "self"): Listeners => {
  const found = new Map<string, number>()
  for (const table of ["tcp", "tcp6"]) {
    try {
      withReserve(() => addListeners(`/proc/${pid}/net/${table}`, found))
    } catch (error) {
      // The process has gone or is not ours to read, or the system has no IPv6.
      if (!["ENOENT", "ESRCH", "EACCES", "EPERM"].includes(errnoOf(error))) throw error
    }
  }
  return found
}

/** A server may hold a million descriptors, so the event loop gets a turn after this many reads of /proc. */
const readsPerTurn = 512

/** The sockets that the processes hold, in the order of their descriptors. */
export const socketsOf = async (pids: ReadonlyArray<number>): Promise<ReadonlyArray<string>> => {
  const sockets: Array<string> = []
  let reads = 0
  for (const pid of pids) {
    for (const fd of (listProc(`${pid}/fd`) ?? []).toSorted((a, b) => a - b)) {
      const link = linkProc(`${pid}/fd/${fd}`)
      if (link?.startsWith("socket:")) sockets.push(link)
      if (++reads % readsPerTurn === 0) await setImmediate()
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
