// How the node engine lists and signals a job's processes. `posix.ts` and `windows.ts` implement it.
import type { Array as Arr } from "../../../effect.ts"
import type { Delivery, Member, Target } from "../../Engine.ts"
import type { Report } from "../../treeParts.ts"

/** Lists and signals one job's processes. No promise rejects. */
export interface MemberTracker {
  /** The signals that it can deliver, if those are not all. */
  readonly signals?: ReadonlySet<NodeJS.Signals> | undefined
  readonly members: () => Promise<ReadonlyArray<Member>>
  readonly signal: (signal: NodeJS.Signals, target: Target) => Promise<Delivery>
  /** Lets these members go, and their descendants apart from those to `keep`. */
  readonly release: (pids: ReadonlyArray<number>, keep: ReadonlyArray<number>) => Promise<void>
  /** Sets whether the host's death ends the members. */
  readonly setHeld: (held: boolean) => void
  /** Stops looking for new members, without signalling any. */
  readonly forget: () => void
}

/** The tracker of one stage. It must be told when the stage's leader has been reaped. */
export interface StageTracker extends MemberTracker {
  readonly noteExit: () => void
}

/** Call this just before a spawn. Then, in the same turn of the event loop, call `track` or `cancel`. */
export type PrepareTracker = (
  job: {
    readonly token: string
    readonly ownSession: boolean
    readonly argv: ReadonlyArray<string>
    readonly grace: number
    readonly stopSignal: NodeJS.Signals
  },
  report: Report,
) => { readonly track: (leader: number) => StageTracker; readonly cancel: () => void }

/** Presents the trackers of all of a job's stages as one. */
export const joinTrackers = (trackers: Arr.NonEmptyReadonlyArray<MemberTracker>): MemberTracker => ({
  signals: trackers[0].signals,
  members: async () => (await Promise.all(trackers.map((one) => one.members()))).flat(),
  signal: async (signal, target) => {
    // The last stage is signalled first, so that where pipes cannot be held open, no reader outlives its input.
    const deliveries = await Promise.all(trackers.toReversed().map((one) => one.signal(signal, target)))
    return { leader: deliveries.some(({ leader }) => leader), failures: deliveries.flatMap(({ failures }) => failures) }
  },
  release: async (pids, keep) => void (await Promise.all(trackers.map((one) => one.release(pids, keep)))),
  setHeld: (held) => trackers.forEach((one) => one.setHeld(held)),
  forget: () => trackers.forEach((one) => one.forget()),
})
