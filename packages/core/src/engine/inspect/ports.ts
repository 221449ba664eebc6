import { Effect } from "effect"
import { Unavailable } from "../../model/errors.ts"
import { errnoOf } from "../../common/errno.ts"
import { hostPlatform, type Platform } from "../platform.ts"
import { linkProc, listProc, readProc } from "../../common/procfs.ts"

const listenState = "0A"

const fromProc = (pids: ReadonlyArray<number>): ReadonlyArray<number> => {
  const sockets = new Set<string | undefined>()
  // A sandboxed member has a network of its own, with its own table of sockets.
  const networks = new Map<string | undefined, number>()
  for (const pid of pids) {
    const links = (listProc(`${pid}/fd`) ?? []).map((fd) => linkProc(`${pid}/fd/${fd}`))
    for (const link of links) sockets.add(link)
    if (links.some((link) => link?.startsWith("socket:"))) networks.set(linkProc(`${pid}/ns/net`), pid)
  }
  return [...networks.values()]
    .flatMap((pid) => ["tcp", "tcp6"].flatMap((table) => readProc(`${pid}/net/${table}`)?.split("\n") ?? []))
    .map((row) => row.trim().split(/ +/))
    .filter((columns) => columns[3] === listenState && sockets.has(`socket:[${columns[9]}]`))
    .map(([, address = ""]) => Number.parseInt(address.slice(-4), 16))
}

const fromLsof = async (pids: ReadonlyArray<number>, run: Platform["run"]): Promise<ReadonlyArray<number>> => {
  const { stdout } = await run("lsof", ["-nP", "-a", "-p", pids.join(","), "-iTCP", "-sTCP:LISTEN", "-Fn"])
  return Array.from(stdout.matchAll(/^n.*:(\d+)$/gm), ([, port]) => Number(port))
}

const unavailable = (cause: string): Unavailable =>
  new Unavailable({ reason: "PortDetection", message: `Cannot tell on which ports a job listens: ${cause}.` })

/** The TCP ports on which these processes listen, in rising order. Reads `/proc` on Linux, and runs `lsof` elsewhere. */
export const listeningPorts = (
  pids: ReadonlyArray<number>,
  { os, run }: Pick<Platform, "os" | "run"> = hostPlatform,
): Effect.Effect<ReadonlyArray<number>, Unavailable> => {
  if (os === "win32") return Effect.fail(unavailable("Windows is not supported; wait for anyone's port instead"))
  if (pids.length === 0) return Effect.succeed([])
  const ports =
    os === "linux"
      ? Effect.try({ try: () => fromProc(pids), catch: (error) => unavailable(`/proc gave ${errnoOf(error)}`) })
      : Effect.tryPromise({
          try: () => fromLsof(pids, run),
          catch: (error) => unavailable(`lsof gave ${errnoOf(error)}; install it`),
        })
  return Effect.map(ports, (found) => [...new Set(found)].sort((a, b) => a - b))
}
