// Tracks a job's processes on Windows, without the helper. Only the leader is known. `taskkill` finds its descendants
// through their parents, so it works only while the leader lives.
import type { Delivery, Lacks, Target } from "../../Engine.ts"
import { errnoOf } from "../../../model/errno.ts"
import type { PrepareTracker, StageTracker } from "./MemberTracker.ts"
import { windowsLacks } from "../../stages.ts"
import type { Platform } from "../../platform.ts"
import { systemProgram } from "../../windowsCommand/find.ts"
import type { Report } from "../../treeParts.ts"

export const lacksOnWindows: Lacks = {
  ...windowsLacks,
  Pipeline: "Cannot run a pipeline on Windows without the supervisor engine. Write it as one shell script.",
  MemoryLimit: "Cannot limit memory on Windows without the supervisor engine. Run the command without a limit.",
}

/** As in Node, each of these ends a process by force. */
const signals = new Set<NodeJS.Signals>(["SIGINT", "SIGQUIT", "SIGTERM", "SIGKILL"])
const notFound = 128

const windowsTracker = (
  leader: number,
  argv: ReadonlyArray<string>,
  { run, kill }: Platform,
  report: Report,
): StageTracker => {
  let ours = true
  /** `taskkill` is slow, so an earlier signal may end the leader while a later one is on its way. That counts for both. */
  let killed = false
  const nobody: Delivery = { leader: false, failures: [] }
  const delivered: Delivery = { leader: true, failures: [] }
  const refused = (code: string): Delivery => ({ leader: false, failures: [{ pid: leader, code }] })

  /** Until the leader's exit has been noted, Node holds a handle to it, so its pid cannot be another's. */
  const killLeader = (name: NodeJS.Signals): Delivery => {
    try {
      if (ours) kill(leader, name)
      killed ||= ours
    } catch (error) {
      if (errnoOf(error) !== "ESRCH") return refused(errnoOf(error))
    }
    return killed ? delivered : nobody
  }

  const signal = async (name: NodeJS.Signals, target: Target): Promise<Delivery> => {
    if (!ours || (typeof target !== "string" && !target.includes(leader))) return nobody
    if (!signals.has(name)) return refused("ENOSYS")
    if (target !== "tree" && target !== "group") return killLeader(name)
    const outcome = await run(systemProgram("taskkill.exe"), ["/PID", `${leader}`, "/T", "/F"]).then(
      ({ exitCode }) => exitCode,
      errnoOf,
    )
    killed ||= outcome === 0
    if (killed) return delivered
    if (outcome !== notFound) report(`taskkill failed (${outcome}), so descendants of process ${leader} may live on.`)
    return killLeader(name)
  }

  const disown = (): void => {
    ours = false
  }

  return {
    signals,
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

/** Makes the trackers for one engine's jobs. */
export const windowsTrackers =
  (platform: Platform): PrepareTracker =>
  ({ argv }, report) => ({ track: (leader) => windowsTracker(leader, argv, platform, report), cancel: () => {} })
