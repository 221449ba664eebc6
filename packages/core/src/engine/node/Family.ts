import type { Delivery, Member, Target } from "../Engine.ts"

/** Lists and signals one job's processes, in the way of one kind of system. No promise rejects. */
export interface Family {
  readonly noteExit: () => void
  readonly members: () => Promise<ReadonlyArray<Member>>
  readonly signal: (signal: NodeJS.Signals, target: Target) => Promise<Delivery>
  /** Gives the pids of all released processes that live. */
  readonly release: (pids: ReadonlyArray<number>) => Promise<ReadonlyArray<number>>
  /** Stops looking for new members. */
  readonly forget: () => void
}

/** Reports an error that ends nothing. */
export type Report = (message: string) => void
