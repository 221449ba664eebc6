// The running part of a job's life: from its start until its leader is gone.
import { Deferred, Effect, Exit, Option } from "effect"
import type { Member, Tree } from "../../engine/Engine.ts"
import { StopFailed } from "../../model/errors.ts"
import type { Entry } from "../Entry.ts"
import { listOf } from "./leftovers.ts"
import type { Event } from "./lifecycle.ts"
import type { Runtime } from "../Runtime.ts"
import { afterKill, stopTree } from "./stopTree.ts"

const giveToService = Effect.fnUntraced(function* ({ table }: Runtime, entry: Entry, survivors: ReadonlyArray<Member>) {
  const message = `Job ${entry.id} could not be stopped, and is still running: ${listOf(entry, survivors)}.`
  yield* Effect.logError(message)
  if (table.closed) return
  const { outcome } = entry
  entry.outcome = Deferred.makeUnsafe()
  entry.stopRequest = undefined
  table.handOver(entry)
  const failure = new StopFailed({ id: entry.id, survivors: survivors.map(({ pid }) => pid), message })
  Deferred.doneUnsafe(outcome, Exit.fail(failure))
})

/** The event that ends a job's run. Only a real exit is one. */
export const leaderExit = (entry: Entry, tree: Tree): Effect.Effect<Event> =>
  entry.plan.kind === "leftovers" ? Effect.as(tree.emptied, { _tag: "Emptied" }) : tree.exit

/**
 * Waits for the leader's exit, and carries out stops meanwhile. After a stop it gives the members that survived it.
 * After a natural exit it gives nothing, since whatever is left has not been dealt with.
 */
export const supervise = Effect.fnUntraced(function* (
  runtime: Runtime,
  entry: Entry,
  tree: Tree,
): Effect.fn.Return<ReadonlyArray<Member> | undefined> {
  const exit = leaderExit(entry, tree)
  while (true) {
    const natural = yield* Effect.raceFirst(exit, Effect.as(entry.stopRequested, undefined))
    entry.live?.output.relay?.widen()
    if (natural !== undefined || entry.stopRequest === undefined) {
      if (natural !== undefined) entry.apply(natural)
      return undefined
    }

    const { reason } = entry.stopRequest
    let refused = false
    const survivors = yield* stopTree(tree, {
      grace: entry.sleepUntil(() => entry.stopRequest?.killAt ?? 0),
      report: entry.report,
      onDelivery: ({ leader }) => {
        refused = !leader
        if (leader) entry.apply({ _tag: "StopDelivered", reason })
      },
    })
    const leaderSurvived = survivors.some(({ pid }) => pid === tree.pid || entry.plan.kind === "leftovers")
    const ending = leaderSurvived ? Option.none() : yield* Effect.timeoutOption(exit, afterKill)
    if (Option.isSome(ending)) {
      entry.apply(ending.value)
      return survivors
    }

    if (refused) entry.apply({ _tag: "StopRefused" })
    yield* giveToService(runtime, entry, survivors)
    if (runtime.table.closed) {
      const message = "The service closed, and could not stop the job."
      entry.apply({ _tag: "Failed", error: { reason: "StopFailed", message } })
      return survivors
    }
  }
})
