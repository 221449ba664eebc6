// The leaders of a job's stages, as far as the keeper has told of them.
import { signalName } from "../../model/signals.ts"
import type { LeaderExit, TreeExit } from "../Engine.ts"
import { killUnsupervised } from "./lastResort.ts"
import { treeExit } from "../treeParts.ts"

interface Leader {
  readonly pid: number
  /** The low word of its start time, once it runs its program. */
  born?: number
  exit?: LeaderExit
}

/** Each method that takes an event gives `false` if that is out of order. */
export class Leaders {
  /** How many run their program, or have. */
  started = 0
  private readonly count: number
  private readonly known: Array<Leader> = []

  constructor(count: number) {
    this.count = count
  }

  /** Of the first stage, or 0 before it is forked. */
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

  onStarted(born: number): boolean {
    const leader = this.known[this.started]
    if (leader === undefined) return false
    leader.born = born
    this.started++
    return true
  }

  onExited(stage: number, exitCode: number, signal: number): boolean {
    const leader = this.known[stage]
    if (leader === undefined || leader.exit !== undefined) return false
    leader.exit = signal === 0 ? { _tag: "Exited", exitCode } : { _tag: "Signaled", signal: signalName(signal) }
    return true
  }

  /** The tree's ending. Unless every leader was seen to exit, it is `lost`. */
  exit(lost: LeaderExit): TreeExit {
    const stages = this.known.map(({ pid, exit }) => ({ pid, exit: (this.allExited && exit) || lost }))
    return treeExit(stages.at(-1)?.exit ?? lost, stages)
  }

  /** Kills what the host can find by itself of the stages that still run. */
  kill(): void {
    for (const { pid, born, exit } of this.known)
      if (born !== undefined && exit === undefined) killUnsupervised(pid, born)
  }
}
