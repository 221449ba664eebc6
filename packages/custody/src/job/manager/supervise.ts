// The running part of a job's life: from its start until its leader is gone.
import { Deferred, Effect, Option } from "../../effect.ts"
import type { Tree, TreeExit } from "../../engine/Engine.ts"
import { StopFailed } from "../../model/errors.ts"
import type { Entry, Live } from "../Entry.ts"
import { handOffSurvivor, isBeingStopped } from "../ownership/adoption.ts"
import type { LeftoverReport } from "./leftovers.ts"
import { listOf, nameOf } from "./naming.ts"
import { releaseShared } from "./classify.ts"
import { afterKill, stopTree } from "./stopTree.ts"

/** The milliseconds for which a leader that has closed its output is given to exit by itself. */
const exitTime = 200

/** Waits for the leader's exit. Adopted leftovers have no leader, so for them it waits until the last has gone. */
export const leaderExit = (entry: Entry, tree: Tree): Effect.Effect<TreeExit | { readonly _tag: "Emptied" }> =>
  entry.plan.kind === "leftovers" ? Effect.as(tree.emptied, { _tag: "Emptied" }) : tree.exit

/**
 * Waits for the leader's exit, and carries out stops meanwhile. After a stop it reports what the stop has left.
 * After a natural exit it returns `undefined`, and the caller deals with the leftovers.
 */
export const supervise = Effect.fnUntraced(function* (
  entry: Entry,
  live: Live,
): Effect.fn.Return<LeftoverReport | undefined> {
  const { tree, output } = live
  const leftovers: Array<LeftoverReport["leftovers"][number]> = []
  const { state, requests } = entry
  const exit = Effect.map(leaderExit(entry, tree), (exit) => state.noteStages(exit))
  // A spawner's caller that has read to the end of an output may close its scope just before the exit is reported.
  const stopIsDue = Effect.andThen(requests.stopRequested, () =>
    live.raw?.seemsToExit && !isBeingStopped(entry) ? Effect.sleep(exitTime) : Effect.void,
  )
  while (true) {
    const natural = yield* Effect.raceFirst(exit, Effect.as(stopIsDue, undefined))
    output.callbackQueue?.widen()
    output.streams.widen()
    if (natural !== undefined || requests.stop === undefined) {
      if (natural !== undefined) state.apply(natural)
      return undefined
    }
    if (requests.outlivesService) {
      state.apply({ _tag: "Lost", message: "The process was unref'd, and let go when its layer closed." })
      return { leftovers, survivors: [] }
    }

    const { reason } = requests.stop
    for (const member of yield* releaseShared(entry, live))
      leftovers.push({ ...nameOf(entry, member), action: "release" })
    let refused = false
    const survivors = yield* stopTree(entry, tree, {
      onDelivery: ({ leader }) => {
        refused = !leader
        if (leader) state.apply({ _tag: "StopDelivered", reason })
        Deferred.doneUnsafe(state.signalled, Effect.void)
      },
    })
    const leaderSurvived = survivors.some(({ pid }) => pid === tree.pid || entry.plan.kind === "leftovers")
    const ending = leaderSurvived ? Option.none() : yield* Effect.timeoutOption(exit, afterKill)
    if (Option.isSome(ending)) {
      state.apply(ending.value)
      return { leftovers, survivors }
    }

    if (refused) state.apply({ _tag: "StopRefused" })
    const message = `Job ${entry.id} could not be stopped, and is still running: ${listOf(entry, survivors)}.`
    yield* Effect.logError(message)
    if (entry.layer.service.lease.isClosing) {
      const message = "The service closed, and could not stop the job."
      state.apply({ _tag: "Failed", error: { reason: "StopFailed", message } })
      return { leftovers, survivors }
    }
    requests.forgetStop()
    handOffSurvivor(entry)
    state.announceFailedStop(new StopFailed({ id: entry.id, survivors: survivors.map(({ pid }) => pid), message }))
  }
})
