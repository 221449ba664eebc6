// What becomes of the processes that outlive a job's leader.
import { Effect, Result as Attempt } from "effect"
import { showArgv } from "../../command/Command.ts"
import type { LeftoverAction } from "../../model/options.ts"
import type { Member, Tree } from "../../engine/Engine.ts"
import type { Entry } from "../Entry.ts"
import type { Result } from "../../model/Result.ts"
import { stopTree } from "./stopTree.ts"

export interface Aftermath {
  readonly leftovers: Result["leftovers"]
  readonly survivors: ReadonlyArray<Member>
}

export const nameOf = (entry: Entry, { pid, argv }: Member): Result["survivors"][number] => ({
  pid,
  command: showArgv(argv, entry.redact).slice(0, 500).toWellFormed(),
})

export const listOf = (entry: Entry, members: ReadonlyArray<Member>): string =>
  members
    .slice(0, 10)
    .map((member) => `${member.pid} (${nameOf(entry, member).command})`)
    .join(", ") + (members.length > 10 ? ` and ${members.length - 10} more` : "")

const decide = (entry: Entry, members: ReadonlyArray<Member>): ReadonlyArray<LeftoverAction> => {
  const policy = entry.stopRequest === undefined ? entry.plan.leftovers : "stop"
  if (typeof policy === "string") return members.map(() => policy)
  const all = members.map(({ pid, ppid, argv }) => ({ pid, ppid, argv: argv.map(entry.redact) }))
  return all.map((process) => {
    const action: unknown = Attempt.merge(Attempt.try(() => policy(process, all)))
    if (action === "stop" || action === "adopt" || action === "release") return action
    entry.report(
      `The leftovers function gave ${String(action)} for process ${process.pid}, which is therefore stopped.`,
    )
    return "stop"
  })
}

/** `adopt` makes a job of the members, which takes over the tree, and gives its id. It may decline. */
export const settleLeftovers = Effect.fnUntraced(function* (
  entry: Entry,
  tree: Tree,
  adopt: (members: ReadonlyArray<Member>) => Effect.Effect<string | undefined>,
): Effect.fn.Return<Aftermath> {
  yield* Effect.timeoutOption(Effect.raceFirst(tree.emptied, entry.stopRequested), entry.plan.linger)
  const members = yield* tree.members
  const actions = decide(entry, members)
  const those = (action: LeftoverAction): ReadonlyArray<Member> => members.filter((_, i) => actions[i] === action)
  const pidsOf = (action: LeftoverAction): ReadonlyArray<number> => those(action).map(({ pid }) => pid)
  const stop = (only?: ReadonlyArray<number>): Effect.Effect<ReadonlyArray<Member>> => {
    const killAt = entry.now() + entry.plan.spec.grace
    const grace = entry.sleepUntil(() => Math.min(killAt, entry.stopRequest?.killAt ?? Infinity))
    return stopTree(tree, { grace, only, report: entry.report })
  }

  if (actions.includes("release")) yield* tree.release(pidsOf("release"))
  let survivors: ReadonlyArray<Member> = []
  let jobId: string | undefined
  if (actions.includes("adopt")) {
    if (actions.includes("stop")) survivors = yield* stop(pidsOf("stop"))
    jobId = yield* adopt(those("adopt"))
  }
  if (jobId === undefined && members.length > 0) survivors = yield* stop()

  const leftovers = members.map((member, index): Result["leftovers"][number] => {
    const action = actions[index] ?? "stop"
    if (action !== "adopt") return { ...nameOf(entry, member), action }
    return { ...nameOf(entry, member), ...(jobId === undefined ? { action: "stop" } : { action, jobId }) }
  })
  const stopped = members.filter((_, index) => leftovers[index]?.action === "stop")
  if (stopped.length > 0) {
    yield* Effect.logWarning(`Job ${entry.id} left processes behind, which were stopped: ${listOf(entry, stopped)}.`)
  }
  return { leftovers, survivors }
})

/** The same tree as a job without a leader: it ends with its last member, and a stop counts if it reaches any. */
export const leaderless = (tree: Tree, pid: number): Tree => ({
  ...tree,
  pid,
  signal: (signal, target) =>
    Effect.gen(function* () {
      const members = yield* tree.members
      const { failures } = yield* tree.signal(signal, typeof target === "string" ? "tree" : target)
      return { leader: members.length > failures.length, failures }
    }),
})
