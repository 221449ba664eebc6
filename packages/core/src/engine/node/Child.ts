import type { Inlet, LeaderExit, Outlet, Terminal } from "../Engine.ts"

/** A leader and the host's ends of its descriptors, whether they are pipes or a terminal. */
export interface Child {
  readonly pid: number
  readonly inputs: ReadonlyMap<number, Inlet>
  readonly outputs: ReadonlyMap<number, Source>
  readonly terminal: Terminal | undefined
  /** Sets whether it keeps the host's event loop alive. */
  readonly setRef: (ref: boolean) => void
  /** Frees every descriptor. */
  readonly close: () => void
}

export interface Source extends Outlet {
  /** Delivers what has been written so far, even while paused. */
  readonly drain: () => Promise<void>
}

/** What a child tells its tree. Neither is called before the spawn has returned. */
export interface ChildEvents {
  readonly onExit: (exit: LeaderExit) => void
  readonly report: (message: string) => void
}
