import type { Inlet, Outlet } from "../Engine.ts"

/** The host's end of one of the child's descriptors. */
interface End {
  readonly setRef: (ref: boolean) => void
  readonly close: () => void
}

export interface Sink extends Inlet, End {}

export interface Source extends Outlet, End {
  /** Delivers what has been written so far, even while paused. */
  readonly drain: () => Promise<void>
  /** Its number, while it may have writers and if the runtime tells it. */
  readonly descriptor: () => number | undefined
}
