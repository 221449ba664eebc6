import type { Effect } from "effect"
import type { TreeInput, LeaderExit, Terminal } from "../Engine.ts"
import type { OutputEnd } from "../pipes/streams.ts"

/** A leader and the host's ends of its descriptors, whether they are pipes or a terminal. */
export interface Child {
  readonly pid: number
  /** Waits until the leader runs its program, and fails with the errno if it cannot. */
  readonly started: Effect.Effect<void, string>
  readonly inputs: ReadonlyMap<number, TreeInput>
  readonly outputs: ReadonlyMap<number, OutputEnd>
  readonly terminal: Terminal | undefined
  /** The child's end of input 0, as `/proc` spells it. */
  readonly input: string | undefined
  /** Sets whether it keeps the host's event loop alive. */
  readonly setRef: (ref: boolean) => void
  /** Frees every descriptor. */
  readonly close: () => void
}

/** What a child tells its tree. Neither is called before the spawn has returned. */
interface ChildEvents {
  readonly onExit: (exit: LeaderExit) => void
  readonly report: (message: string) => void
}

/** Spawns in one synchronous step. A failure is thrown, or is a promise of the errno where Node tells that only later. */
export type Launch = (env: Readonly<Record<string, string>>, events: ChildEvents) => Child | Promise<string>
