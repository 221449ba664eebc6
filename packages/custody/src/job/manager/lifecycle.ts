// The life of a job, as one union and one pure function.
import type { LeaderExit, StageExit } from "../../engine/Engine.ts"
import type { Ending, StopReason } from "../../model/Result.ts"

export type State =
  /** The process may not exist yet. */
  | { readonly _tag: "Pending" }
  | { readonly _tag: "Running" }
  /** A stop has reached the leader, so however the leader now ends, we ended it. */
  | { readonly _tag: "Stopping"; readonly reason: StopReason }
  /** The leader is gone. Its leftovers and the last of its output are being dealt with. */
  | { readonly _tag: "Settling"; readonly ending: Ending }
  | { readonly _tag: "Ended"; readonly ending: Ending }

export type Event =
  | { readonly _tag: "Started" }
  /** A stop's signal was sent, and the kernel took it for the leader or refused it. */
  | { readonly _tag: "StopDelivered"; readonly reason: StopReason }
  | { readonly _tag: "StopRefused" }
  /** A stop came before the process did. */
  | { readonly _tag: "Cancelled"; readonly reason: StopReason }
  | { readonly _tag: "Failed"; readonly error: NonNullable<Ending["error"]> }
  /** The last process of a job that has no leader is gone. */
  | { readonly _tag: "Emptied" }
  | LeaderExit
  /** The leader has exited with 0, but what the job did afterwards shows that it has failed. */
  | { readonly _tag: "Spoiled"; readonly error: NonNullable<Ending["error"]> }
  | { readonly _tag: "Settled" }

const settling = (ending: Ending): State => ({ _tag: "Settling", ending })

/** An event that means nothing in a state leaves it as it is, so the first ending is the only one. */
export const transition = (state: State, event: Event): State => {
  if (state._tag === "Ended") return state
  if (state._tag === "Settling" && event._tag === "Spoiled" && state.ending.exitCode === 0) {
    return settling({ status: "failed", error: event.error })
  }
  if (state._tag === "Settling") return event._tag === "Settled" ? { _tag: "Ended", ending: state.ending } : state
  const ended = (status: "exited" | "signaled", raw?: Ending["raw"]): State =>
    state._tag === "Stopping"
      ? settling({ status: "stopped", stopReason: state.reason, ...(raw && { raw }) })
      : settling({ status, ...raw })

  switch (event._tag) {
    case "Started":
      return state._tag === "Pending" ? { _tag: "Running" } : state
    case "StopDelivered":
      return state._tag === "Running" ? { _tag: "Stopping", reason: event.reason } : state
    case "StopRefused":
      return state._tag === "Stopping" ? { _tag: "Running" } : state
    case "Cancelled":
      return state._tag === "Pending" ? settling({ status: "stopped", stopReason: event.reason }) : state
    case "Exited":
      return ended("exited", { exitCode: event.exitCode })
    case "Signaled":
      return ended("signaled", { signal: event.signal })
    case "Emptied":
      return ended("exited")
    case "Lost":
      return settling({ status: "failed", error: { reason: "SupervisionLost", message: event.message } })
    case "Failed":
      return settling({ status: "failed", error: event.error })
    case "Spoiled":
    case "Settled":
      return state
  }
}

/** A shell reports its command's death by SIGPIPE as this code. */
const sigpipeCode = 141

/** A pipeline ends as its last stage that failed. A stage has not failed if it only died because its reader had gone. */
export const exitOfPipeline = (stages: ReadonlyArray<StageExit>): LeaderExit | undefined =>
  stages.findLast(({ exit }, index) => {
    const isBrokenPipe =
      exit._tag === "Exited" ? exit.exitCode === sigpipeCode : exit._tag === "Signaled" && exit.signal === "SIGPIPE"
    return !(exit._tag === "Exited" && exit.exitCode === 0) && !(isBrokenPipe && index < stages.length - 1)
  })?.exit

/** A job counts as running until all of its output is readable. */
export const endingOf = (state: State): Ending => (state._tag === "Ended" ? state.ending : { status: "running" })
