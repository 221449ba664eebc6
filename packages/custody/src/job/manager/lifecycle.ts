// The life of a job, as one union and one pure function.
import type { LeaderExit, StageExit } from "../../engine/Engine.ts"
import type { Ending, StopReason } from "../../model/Result.ts"

export type Phase =
  /** The process may not exist yet. */
  | { readonly _tag: "Pending" }
  | { readonly _tag: "Running" }
  /** A stop has reached the leader, so however the leader now ends, we ended it. */
  | { readonly _tag: "Stopping"; readonly reason: StopReason }
  /** The leader is gone. Its leftovers and the last of its output are being dealt with. */
  | { readonly _tag: "Settling"; readonly ending: Ending }
  | { readonly _tag: "Ended"; readonly ending: Ending }

export type LifecycleEvent =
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
  | { readonly _tag: "FailedAfterExit"; readonly error: NonNullable<Ending["error"]> }
  | { readonly _tag: "Settled" }

const settling = (ending: Ending): Phase => ({ _tag: "Settling", ending })

/** An event that means nothing in a phase leaves it as it is, so the first ending is the only one. */
export const transition = (phase: Phase, event: LifecycleEvent): Phase => {
  if (phase._tag === "Ended") return phase
  if (phase._tag === "Settling" && event._tag === "FailedAfterExit" && phase.ending.exitCode === 0) {
    return settling({ status: "failed", error: event.error })
  }
  if (phase._tag === "Settling") return event._tag === "Settled" ? { _tag: "Ended", ending: phase.ending } : phase
  const ended = (status: "exited" | "signaled", raw?: Ending["raw"]): Phase =>
    phase._tag === "Stopping"
      ? settling({ status: "stopped", stopReason: phase.reason, ...(raw && { raw }) })
      : settling({ status, ...raw })

  switch (event._tag) {
    case "Started":
      return phase._tag === "Pending" ? { _tag: "Running" } : phase
    case "StopDelivered":
      return phase._tag === "Running" ? { _tag: "Stopping", reason: event.reason } : phase
    case "StopRefused":
      return phase._tag === "Stopping" ? { _tag: "Running" } : phase
    case "Cancelled":
      return phase._tag === "Pending" ? settling({ status: "stopped", stopReason: event.reason }) : phase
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
    case "FailedAfterExit":
    case "Settled":
      return phase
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
export const endingOf = (phase: Phase): Ending => (phase._tag === "Ended" ? phase.ending : { status: "running" })
