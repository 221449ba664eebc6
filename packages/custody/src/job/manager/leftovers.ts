// What becomes of the processes that outlive a job's leader.
import { Effect } from "../../effect.ts"
import type { Callbacks } from "../../command/Callbacks.ts"
import type { Plan } from "../../model/Plan.ts"
import type { StreamName } from "../../model/reading.ts"
import { isLeftoverAction, type LeftoverAction } from "../../model/options.ts"
import type { Member, Tree } from "../../engine/Engine.ts"
import type { Entry, Live } from "../Entry.ts"
import type { JobInfo, Result } from "../../model/Result.ts"
import { isBeingStopped } from "../ownership/adoption.ts"
import { lingerUnlessHeldUp } from "../wait/linger.ts"
import { listOf, nameOf } from "./naming.ts"
import { type ClassifiedMember, classifyMembers, sparesShared } from "./classify.ts"
import { stopTree } from "./stopTree.ts"

export interface LeftoverReport {
  readonly leftovers: Result["leftovers"]
  readonly survivors: ReadonlyArray<Member>
  /** As in `Result`. */
  readonly cutOff?: ReadonlyArray<StreamName>
}

/** Whether a writer of the output may have been ended before it had finished. */
export const endedMidway = (
  status: JobInfo["status"],
  { leftovers, cutOff = [] }: Omit<LeftoverReport, "survivors">,
): boolean => status !== "exited" || leftovers.length > 0 || cutOff.length > 0

/** The milliseconds for which a leftover that is still at work on the command's output is waited for. */
const finishingTime = 10_000

/** The most milliseconds between two looks at such leftovers. */
const longestPause = 100

/**
 * A background command that was given a here-document looks like a reader of the output, and may be a server. So it
 * counts only if some leftover has been busy since the last look.
 */
const isAtWork = (members: ReadonlyArray<ClassifiedMember>, before: ReadonlyArray<ClassifiedMember>): boolean => {
  const earlier = new Map(before.map(({ pid, sleepsAt }) => [pid, sleepsAt]))
  const isBusy = members.some(({ pid, sleepsAt }) => sleepsAt === undefined || sleepsAt !== earlier.get(pid))
  return members.some(({ kind, isBackground }) => kind === "finishing" && (isBusy || !isBackground))
}

/** Waits for leftovers, and gives whether one was still at work when the time ran out. Time in which the host makes them wait does not count. */
const linger = Effect.fnUntraced(function* (entry: Entry, live: Live): Effect.fn.Return<boolean> {
  const isHeldUp = Effect.sync(() => live.output.feed.paused)
  yield* lingerUnlessHeldUp(entry.plan.linger, isHeldUp)
  let members = yield* classifyMembers(entry, live)
  if (!isAtWork(members, [])) return false
  for (let left = finishingTime; left > 0; left -= longestPause) {
    yield* lingerUnlessHeldUp(longestPause, isHeldUp)
    const before = members
    members = yield* classifyMembers(entry, live)
    // What the last of them has left behind gets its own time to exit.
    if (!isAtWork(members, before)) return yield* Effect.as(lingerUnlessHeldUp(entry.plan.linger, isHeldUp), false)
  }
  entry.report(`A process that the job left was still at work on its output after ${finishingTime / 1000} seconds.`)
  return true
})

const byKind = (entry: Entry, { kind }: ClassifiedMember): LeftoverAction => {
  const { leftovers = "stop" } = entry.plan
  if (kind === "shared" && sparesShared(entry)) return "release"
  if (isBeingStopped(entry)) return "stop"
  if (leftovers !== "auto") return leftovers
  return kind === "daemon" ? "adopt" : "stop"
}

const decide = Effect.fnUntraced(function* (
  entry: Entry,
  members: ReadonlyArray<ClassifiedMember>,
  ask: Callbacks["leftovers"],
): Effect.fn.Return<ReadonlyArray<LeftoverAction>> {
  if (ask === undefined || isBeingStopped(entry)) return members.map((member) => byKind(entry, member))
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

/** Leftovers are known by the first of them, which should be what the command has started, and not its sandbox. */
const initsLast = (members: ReadonlyArray<ClassifiedMember>): ReadonlyArray<ClassifiedMember> =>
  members.toSorted((a, b) => Number(a.isInit === true) - Number(b.isInit === true))

/** `adopt` makes a job of the members, which takes over the tree, and gives its id. It may decline. */
export const settleLeftovers = Effect.fnUntraced(function* (
  entry: Entry,
  live: Live,
  ask: Callbacks["leftovers"],
  adopt: (members: ReadonlyArray<Member>) => Effect.Effect<string | undefined>,
): Effect.fn.Return<LeftoverReport> {
  const { plan, requests } = entry
  const { tree, output } = live
  const turn = Effect.tap(linger(entry, live), plan.raw === undefined ? Effect.void : requests.stopRequested)
  const early = Effect.raceFirst(
    tree.emptied,
    requests.changed.until(() => isBeingStopped(entry)),
  )
  const ranOut = yield* Effect.raceFirst(Effect.as(early, false), turn)
  yield* tree.drain
  const members = requests.outlivesService ? [] : initsLast(yield* classifyMembers(entry, live))
  const actions = yield* decide(entry, members, ask)
  const those = (action: LeftoverAction): ReadonlyArray<Member> => members.filter((_, i) => actions[i] === action)
  const pidsOf = (action: LeftoverAction): ReadonlyArray<number> => those(action).map(({ pid }) => pid)
  const stop = (only?: ReadonlyArray<number>): Effect.Effect<ReadonlyArray<Member>> => stopTree(entry, tree, { only })

  const { openStreams } = output.feed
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
  if (stopped.length > 0 && plan.raw === undefined) {
    yield* Effect.logWarning(`Job ${entry.id} left processes behind, which were stopped: ${listOf(entry, stopped)}.`)
  }
  const cutOff = new Set(stopped.some(({ holdsOutput }) => holdsOutput) ? openStreams : [])
  // What the command wrote to such a reader is lost, wherever the reader was to put it.
  const isReader = ({ kind, isFed, isBackground }: ClassifiedMember): boolean =>
    (ranOut && kind === "finishing") || (kind !== "daemon" && isFed === true && !isBackground)
  if (stopped.some(isReader)) cutOff.add("stdout")
  const named = leftovers.filter((_, index) => index === 0 || members[index]?.isInit !== true)
  return { leftovers: named, survivors, cutOff: [...cutOff] }
})

/** A loss of supervision kills the leftovers unseen, and ends the output without waiting for its last bytes. */
export const withLostOutputs = (report: LeftoverReport, tree: Tree): LeftoverReport => {
  const lost = tree.lostOutputs?.() ?? []
  const isCut = (name: StreamName, index: number): boolean =>
    lost.includes(index + 1) || report.cutOff?.includes(name) === true
  return lost.length === 0 ? report : { ...report, cutOff: (["stdout", "stderr"] as const).filter(isCut) }
}

/** The plan of the job that adopts this one's leftovers. It is named after the first of them. */
export const leftoversPlan = (parent: Entry, first: Member): Plan => {
  const { owner, spec, inside, stopOrder, linger, secrets, transcode, withBytes, maxBuffer, log } = parent.plan
  const size = parent.state.live?.output.screen?.size
  const io = size === undefined ? spec.io : ({ _tag: "Pty", cols: size.cols, rows: size.rows } as const)
  const { command } = nameOf(parent, first)
  return {
    kind: "leftovers",
    command,
    owner,
    spec: { ...spec, io },
    inside,
    stopOrder,
    linger,
    secrets,
    transcode,
    withBytes,
    maxBuffer,
    givesJob: true,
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
