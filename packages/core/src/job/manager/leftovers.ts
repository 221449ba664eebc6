// What becomes of the processes that outlive a job's leader.
import { Effect } from "effect"
import type { Callbacks, Plan } from "../../backend/Plan.ts"
import { showArgv } from "../../command/Command.ts"
import { isLeftoverAction, type LeftoverAction } from "../../model/options.ts"
import type { Member, Tree } from "../../engine/Engine.ts"
import type { Entry, Live } from "../Entry.ts"
import type { Result } from "../../model/Result.ts"
import { lingerUnlessHeldUp } from "../wait/linger.ts"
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

const decide = Effect.fnUntraced(function* (
  entry: Entry,
  members: ReadonlyArray<Member>,
  ask: Callbacks["leftovers"],
): Effect.fn.Return<ReadonlyArray<LeftoverAction>> {
  if (entry.requests.stop !== undefined) return members.map(() => "stop")
  if (ask === undefined) return members.map(() => entry.plan.leftovers ?? "stop")
  // A caller in another process may be suspended, and a stop must not wait for it.
  const answers = yield* Effect.raceFirst(
    ask(members.map(({ pid, ppid, argv }) => ({ pid, ppid, argv: argv.map(entry.redact) }))),
    Effect.as(
      entry.requests.stopRequested,
      members.map(() => "stop"),
    ),
  )
  return members.map(({ pid }, index) => {
    const answer = answers[index]
    if (isLeftoverAction(answer)) return answer
    entry.report(`The leftovers function gave ${answer} for process ${pid}, which is therefore stopped.`)
    return "stop"
  })
})

/** `adopt` makes a job of the members, which takes over the tree, and gives its id. It may decline. */
export const settleLeftovers = Effect.fnUntraced(function* (
  entry: Entry,
  { tree, output: { feed, streams } }: Live,
  ask: Callbacks["leftovers"],
  adopt: (members: ReadonlyArray<Member>) => Effect.Effect<string | undefined>,
): Effect.fn.Return<Aftermath> {
  const { plan, requests } = entry
  const isHeldUp = Effect.sync(() => streams.isHeldUp)
  const linger = streams.hasReaders ? lingerUnlessHeldUp(plan.linger, isHeldUp) : Effect.sleep(plan.linger)
  yield* Effect.raceAllFirst([tree.emptied, requests.stopRequested, linger])
  const members = requests.isLetGo ? [] : yield* tree.members
  const actions = yield* decide(entry, members, ask)
  const those = (action: LeftoverAction): ReadonlyArray<Member> => members.filter((_, i) => actions[i] === action)
  const pidsOf = (action: LeftoverAction): ReadonlyArray<number> => those(action).map(({ pid }) => pid)
  const stop = (only?: ReadonlyArray<number>): Effect.Effect<ReadonlyArray<Member>> => stopTree(entry, tree, { only })

  if (members.length > 0) yield* tree.drain
  const { openStreams } = feed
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
  if (stopped.length > 0) entry.progress.noteCutOff(openStreams)
  if (stopped.length > 0 && plan.linger < Infinity) {
    yield* Effect.logWarning(`Job ${entry.id} left processes behind, which were stopped: ${listOf(entry, stopped)}.`)
  }
  return { leftovers, survivors }
})

/** The plan of the job that adopts this one's leftovers. It is named after the first of them. */
export const leftoversPlan = (parent: Entry, first: Member): Plan => {
  const { owner, spec, stopOrder, linger, secrets, transcode, withBytes, log } = parent.plan
  const size = parent.progress.live?.output.screen?.size
  const io = size === undefined ? spec.io : ({ _tag: "Pty", cols: size.cols, rows: size.rows } as const)
  const { command } = nameOf(parent, first)
  return {
    kind: "leftovers",
    command,
    owner,
    spec: { ...spec, io },
    stopOrder,
    linger,
    secrets,
    transcode,
    withBytes,
    // Nobody would discard a temporary log of theirs.
    log: log === "temporary" ? "memory" : log,
  }
}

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
