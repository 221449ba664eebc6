// A job's processes on Windows, which has neither sessions nor signals. Only the leader is known. `taskkill` finds its
// descendants by their parents, and so only while it lives.
import { win32 } from "node:path"
import type { Delivery, Target } from "../Engine.ts"
import { errnoOf } from "../../common/errno.ts"
import type { ExpectFamily, StageFamily } from "./Family.ts"
import type { Platform } from "../platform.ts"

/** As in Node, each of these ends a process by force. */
const deadly = new Set<NodeJS.Signals>(["SIGINT", "SIGQUIT", "SIGTERM", "SIGKILL"])
const notFound = 128

const windowsFamily = (leader: number, argv: ReadonlyArray<string>, run: Platform["run"]): StageFamily => {
  let ours = true
  const nobody: Delivery = { leader: false, failures: [] }
  const refused = (code: string): Delivery => ({ leader: false, failures: [{ pid: leader, code }] })

  const signal = async (name: NodeJS.Signals, target: Target): Promise<Delivery> => {
    // Nothing is ever stopped, so there is nothing to continue.
    if (!ours || name === "SIGCONT" || (typeof target !== "string" && !target.includes(leader))) return nobody
    if (!deadly.has(name)) return refused("ENOSYS")
    // By its full path, since Windows looks in the working directory first.
    const taskkill = win32.join(process.env.SystemRoot ?? "C:\\Windows", "System32", "taskkill.exe")
    const tree = target === "tree" || target === "group" ? ["/T"] : []
    try {
      const { exitCode } = await run(taskkill, ["/PID", `${leader}`, ...tree, "/F"])
      if (exitCode === 0) return { leader: true, failures: [] }
      return exitCode === notFound ? nobody : refused("EPERM")
    } catch (error) {
      return refused(errnoOf(error))
    }
  }

  const disown = (): void => {
    ours = false
  }

  return {
    noteExit: disown,
    members: async () => (ours ? [{ pid: leader, ppid: process.pid, argv }] : []),
    signal,
    release: async (pids) => {
      if (pids.includes(leader)) disown()
    },
    // There is no watchdog: libuv has Windows end the leader with the host, held or not.
    setHeld: () => {},
    forget: disown,
  }
}

/** The families of one engine's jobs. */
export const windowsFamilies =
  ({ run }: Platform): ExpectFamily =>
  ({ argv }) => ({ born: (leader) => windowsFamily(leader, argv, run), cancel: () => {} })
