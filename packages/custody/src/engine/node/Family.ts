import type { Delivery, Member, Target } from "../Engine.ts"
import type { Report } from "../treeParts.ts"

/** Lists and signals one job's processes, in the way of one kind of system. No promise rejects. */
export interface Family {
  /** As in `Tree`. */
  readonly signals?: ReadonlySet<NodeJS.Signals>
  readonly members: () => Promise<ReadonlyArray<Member>>
  readonly signal: (signal: NodeJS.Signals, target: Target) => Promise<Delivery>
  /** Lets these members go, and their descendants apart from those to `keep`. */
  readonly release: (pids: ReadonlyArray<number>, keep: ReadonlyArray<number>) => Promise<void>
  /** Sets whether the host's death ends the members. */
  readonly setHeld: (held: boolean) => void
  /** Stops looking for new members, and leaves those that live alone. */
  readonly forget: () => void
}

/** The family of one leader, which must be told when that has been reaped. */
export interface StageFamily extends Family {
  readonly noteExit: () => void
}

/** Call before a spawn. Then, in the same turn of the event loop, call one of the two. */
export type ExpectFamily = (
  job: {
    readonly token: string
    readonly ownSession: boolean
    readonly argv: ReadonlyArray<string>
    readonly grace: number
    readonly stopSignal: NodeJS.Signals
  },
  report: Report,
) => { readonly born: (leader: number) => StageFamily; readonly cancel: () => void }
