// Tells a JavaScript runtime's debugger from the server that runs in it. Nothing is sent to either.
import { basename } from "node:path"
import { Effect } from "effect"
import { linkProc, readProc } from "../procfs.ts"
import type { Member } from "../Engine.ts"
import { listenersAround, portsOf, socketsOf } from "./sockets.ts"

const usualPorts = new Map(Object.entries({ node: 9229, nodejs: 9229, deno: 9229, bun: 6499 }))

const addressFlag = /^--inspect(?:-brk|-wait|-port)?=(?:.*:)?(\d+)(?:\/.*)?$/

const debuggersOf = async ({ pid, argv }: Member): Promise<ReadonlyArray<number>> => {
  const usual = usualPorts.get(basename(linkProc(`${pid}/exe`) ?? argv[0] ?? "", ".exe"))
  if (usual === undefined) return []
  const [, options = ""] = /(?:^|\0)NODE_OPTIONS=([^\0]*)/.exec(readProc(`${pid}/environ`) ?? "") ?? []
  const words = [...options.split(" "), ...argv]
  const given = words.map((word) => addressFlag.exec(word)?.[1]).findLast((port) => port !== undefined)
  // A program that sets its title hides its flags, so the usual port counts without one.
  if (given !== "0") return [Number(given ?? usual)]
  if (!words.some((word) => /^--inspect(?:-brk|-wait)?(?:=|$)/.test(word))) return []
  // The system has chosen the port. The debugger listens before the program runs, so it has the first such descriptor.
  return portsOf(await socketsOf([pid]), listenersAround(pid)).slice(0, 1)
}

/** The ports on which debuggers of these processes would listen. */
export const debuggerPorts = (members: ReadonlyArray<Member>): Effect.Effect<ReadonlyArray<number>> =>
  Effect.promise(async () => (await Promise.all(members.map(debuggersOf))).flat())
