// The leaders of a job's stages, as far as the keeper has reported them.
import type { LeaderExit, TreeExit } from "../Engine.ts"
import { leaderExit, treeExit, withDescendants } from "../treeParts.ts"
import { attempt } from "../../model/attempt.ts"
import { listProc, readStat } from "../procfs.ts"

interface StageLeader {
  readonly pid: number
  /** The low word of its start time, once it runs its program. */
  startTime?: number
  exit?: LeaderExit
}

/** Each method that takes an event gives `false` if that is out of order. */
export class Leaders {
  /** How many stages have begun to run their program. */
  started = 0
  private readonly count: number
  private readonly known: Array<StageLeader> = []

  constructor(count: number) {
    this.count = count
  }

  /** The pid of the first stage's leader, or 0 before it is forked. */
  get pid(): number {
    return this.known[0]?.pid ?? 0
  }

  get pids(): ReadonlyArray<number> {
    return this.known.map(({ pid }) => pid)
  }

  get allStarted(): boolean {
    return this.started === this.count
  }

  get allExited(): boolean {
    return this.allStarted && this.known.every(({ exit }) => exit !== undefined)
  }

  onForked(pid: number): boolean {
    if (this.allStarted || this.known.length > this.started) return false
    this.known.push({ pid })
    return true
  }

  onStarted(startTime: number): boolean {
    const leader = this.known[this.started]
    if (leader === undefined) return false
    leader.startTime = startTime
    this.started++
    return true
  }

  onExited(stage: number, exitCode: number, signal: number): boolean {
    const leader = this.known[stage]
    if (leader === undefined || leader.exit !== undefined) return false
    leader.exit = leaderExit(exitCode, signal)
    return true
  }

  /** The tree's ending. Unless every leader was seen to exit, it is `lost`. */
  exit(lost: LeaderExit): TreeExit {
    const stages = this.known.map(({ pid, exit }) => ({ pid, exit: (this.allExited && exit) || lost }))
    return treeExit(stages.at(-1)?.exit ?? lost, stages)
  }

  /** Kills the stages that still run, as far as the host can find their processes by itself. */
  kill(): void {
    for (const { pid, startTime, exit } of this.known)
      if (startTime !== undefined && exit === undefined) killUnsupervised(pid, startTime)
  }
}

/** A process that refuses is gone, or was never ours to kill. */
const kill = (pid: number): void => void attempt(() => process.kill(pid, "SIGKILL"))

/**
 * The last resort for a job that has lost both its keeper and the helper. If the leader still exists, this kills its
 * session and every descendant of that. Orphans in other sessions escape.
 */
const killUnsupervised = (pid: number, startTime: number): void => {
  try {
    const leader = readStat(pid)
    if (leader === undefined || leader.start >>> 0 !== startTime) return
    const all = (listProc("") ?? []).flatMap((other) => readStat(other) ?? [])
    const inSession = all.filter(({ session }) => session === pid).map((stat) => stat.pid)
    kill(-pid)
    withDescendants([pid, ...inSession], all).forEach(kill)
  } catch {
    // Without /proc, no process can be proved to be the job's.
  }
}
