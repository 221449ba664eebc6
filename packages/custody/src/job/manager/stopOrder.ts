// Decides which processes get a stop's first signal, and when. A program should get the same chance as when a person
// stops it: one signal, while its helper processes are still alive.
import { Clock, Effect, Schedule, type Scope, Semaphore } from "../../effect.ts"
import type { SignalHandling, Target, Tree } from "../../engine/Engine.ts"
import { HeldInputs } from "../../engine/files/holdInputs.ts"
import type { StopOrder } from "../../model/options.ts"

export interface FirstSignal {
  readonly signal: NodeJS.Signals
  readonly order: StopOrder
  /** The members that the stop is for. */
  readonly everyone: "tree" | ReadonlyArray<number>
  readonly send: (signal: NodeJS.Signals, target: Target) => Effect.Effect<void>
  /** Counts these members as asked to end, without signalling them. */
  readonly countAsSignalled: (pids: ReadonlyArray<number>) => Effect.Effect<void>
  /** How much of the grace has passed, from 0 to 1. */
  readonly graceUsed: () => number
}

/** Nothing announces the death of a process other than a leader, so it is looked for at growing pauses. */
const pollSchedule = Schedule.min([Schedule.exponential(2), Schedule.spaced(20)])

/** For this part of the grace, the descendants of a parent that handles the signal are left for that parent to stop. */
const parentsShare = 0.8
/** Milliseconds after a member's death in which a signal that its parent passed on may still arrive or take effect. */
const settleTime = 250

type MembersByPid = ReadonlyMap<number, SignalHandling>

const byPid = (members: ReadonlyArray<SignalHandling>): MembersByPid =>
  new Map(members.map((member) => [member.pid, member]))

interface Round {
  /** The tree as the stop found it. A handler may be gone once it has run, and an orphan no longer names its parent. */
  readonly atStart: MembersByPid
  readonly living: MembersByPid
  readonly signalled: ReadonlySet<number>
  /** The parents' share of the grace is over. */
  readonly isLate: boolean
  /** No member has died for `settleTime`. */
  readonly isSettled: boolean
}

/** A program that listens only once drops its handler when the signal comes, and a second one would kill it. */
const hasUsedHandler = (member: SignalHandling, atStart: MembersByPid): boolean => {
  const before = atStart.get(member.pid)
  return before?.handles === true && !member.handles && member.program === before.program
}

/** Whether it has a handler and has run since the stop began, so that another member may have signalled it. */
const mayHaveHadSignal = ({ pid, contextSwitches }: SignalHandling, atStart: MembersByPid): boolean => {
  const before = atStart.get(pid)
  return before?.handles === true && (contextSwitches === undefined || contextSwitches !== before.contextSwitches)
}

/**
 * Whether the member is to get the signal now. It waits for each ancestor that handles the signal, since that one may
 * forward it. A process that was born during the stop is part of a cleanup, and is left alone while its parent lives.
 */
const isDue = (member: SignalHandling, { atStart, living, signalled, isLate, isSettled }: Round): boolean => {
  const isNew = !atStart.has(member.pid)
  const mayHaveHadIt = mayHaveHadSignal(member, atStart)
  // If a command died before its shell had the signal, the shell would go on with its script.
  let settlesWithShell = false
  let child = atStart.get(member.pid) ?? member
  let isOrphan = false
  // The depth is bounded, because reused pids can make a listing circular.
  for (let depth = atStart.size + living.size; depth > 0; depth--) {
    const parent = atStart.get(child.ppid) ?? living.get(child.ppid)
    if (parent === undefined) break
    const parentNow = living.get(parent.pid)
    const lives = parentNow !== undefined
    isOrphan ||= !lives
    if (!parent.isInteractiveShell && !parent.forwardsSignalTwice) {
      if (isNew && !isOrphan && (signalled.has(parent.pid) || (parent.handles && atStart.has(parent.pid)))) return false
      if (parent.handles && !child.isForeground && !isLate) {
        if (!isOrphan || (lives && mayHaveHadIt)) return false
        if (!isSettled && (lives || mayHaveHadIt || settlesWithShell)) return false
      }
      settlesWithShell ||= lives && child.isForeground && mayHaveHadSignal(parentNow, atStart)
    }
    child = parent
  }
  return true
}

/**
 * Keeps open the input of each waiting member whose writer is about to be signalled. A pipe from a member's own parent
 * is left alone, since closing it is how a handler tells its helper to finish.
 */
const holdInputs = (
  held: HeldInputs,
  waiting: ReadonlyArray<SignalHandling>,
  due: ReadonlyArray<SignalHandling>,
  atStart: MembersByPid,
): void => {
  const written = new Set(due.map(({ outputPipe }) => outputPipe))
  for (const { pid, ppid, inputPipe } of waiting) {
    if (inputPipe !== undefined && written.has(inputPipe) && atStart.get(ppid)?.outputPipe !== inputPipe) held.hold(pid)
  }
}

/** A SIGHUP that reaches bash just before its prompt is not acted on until the next key or SIGHUP. */
const hangUpAgainAfter = 500

/** Hanging up on a shell also hangs up on its commands, so it waits until they have gone, or nearly the whole grace. */
const hangUpOnShells = (
  list: Effect.Effect<ReadonlyArray<SignalHandling>>,
  { send, graceUsed }: FirstSignal,
): Effect.Effect<unknown> => {
  const hungUpAt = new Map<number, number>()
  const once = Effect.flatMap(Effect.zip(list, Clock.currentTimeMillis), ([members, now]) => {
    const parents = new Set(members.map(({ ppid }) => ppid))
    const isTime = (pid: number): boolean => {
      const last = hungUpAt.get(pid)
      if (last === undefined) return !parents.has(pid) || graceUsed() >= 0.9
      return !parents.has(pid) && now - last >= hangUpAgainAfter
    }
    const due = members.filter(({ pid, isInteractiveShell }) => isInteractiveShell && isTime(pid)).map(({ pid }) => pid)
    for (const pid of due) hungUpAt.set(pid, now)
    return due.length === 0 ? Effect.void : send("SIGHUP", due)
  })
  return Effect.repeat(once, pollSchedule)
}

/** Signals the members that are due now. Gives an Effect that signals the others, to be run until the tree has gone. */
export const sendFirstSignal = Effect.fnUntraced(function* (
  tree: Tree,
  request: FirstSignal,
): Effect.fn.Return<Effect.Effect<unknown>, never, Scope.Scope> {
  const { signal, order, everyone, send, countAsSignalled, graceUsed } = request
  const only = everyone === "tree" ? undefined : new Set(everyone)
  const list = Effect.map(tree.signalHandling(signal), (all) => all.filter(({ pid }) => only?.has(pid) ?? true))
  const members = order === "together" && tree.terminal === undefined ? [] : yield* list
  const atStart = byPid(members)
  const signalled = new Set<number>()
  const rest = members.some(({ isInteractiveShell }) => isInteractiveShell) ? [hangUpOnShells(list, request)] : []
  const held = new HeldInputs()
  const release = Effect.sync(() => held.release())
  yield* Effect.addFinalizer(() => release)

  // A wrapper that would pass the signal on twice is not sent it. Its command is, and the wrapper ends with that.
  const isWrapper = (pid: number): boolean => atStart.get(pid)?.forwardsSignalTwice === true
  let lastDeath = { at: 0, left: atStart.size }
  const signalRound = Effect.fnUntraced(function* (now: ReadonlyArray<SignalHandling>) {
    const time = yield* Clock.currentTimeMillis
    const left = now.filter(({ pid }) => atStart.has(pid)).length
    if (left < lastDeath.left) lastDeath = { at: time, left }
    const isSettled = time - lastDeath.at >= settleTime
    const round: Round = { atStart, living: byPid(now), signalled, isLate: graceUsed() >= parentsShare, isSettled }
    const unsignalled = now.filter((member) => !signalled.has(member.pid) && !hasUsedHandler(member, atStart))
    const due = unsignalled.filter((member) => isDue(member, round))
    const pids = due.map(({ pid }) => pid)
    for (const pid of pids) signalled.add(pid)
    const waiting = unsignalled.filter(({ pid }) => atStart.has(pid) && !signalled.has(pid))
    holdInputs(held, waiting, due, atStart)
    const wrappers = pids.filter(isWrapper)
    const others = pids.filter((pid) => !isWrapper(pid))
    if (wrappers.length > 0) yield* countAsSignalled(wrappers)
    if (others.length > 0) yield* send(signal, others)
    held.release(waiting.map(({ inputPipe }) => inputPipe))
  })

  const firstRound: Round = { atStart, living: atStart, signalled, isLate: false, isSettled: false }
  if (order === "leader") {
    const descendants = members.filter(({ ppid }) => atStart.has(ppid))
    const roots = members.filter(({ ppid }) => !atStart.has(ppid))
    holdInputs(held, descendants, roots, atStart)
    yield* send(signal, "leader")
    rest.push(Effect.flatMap(tree.exit, () => Effect.andThen(send(signal, everyone), release)))
  } else if (order === "together" || members.every((member) => isDue(member, firstRound) && !isWrapper(member.pid))) {
    yield* send(signal, everyone)
  } else {
    yield* signalRound(members)
    // Rounds must not overlap, or one could release a pipe whose reader the other has yet to signal.
    const nextRound = Semaphore.makeUnsafe(1).withPermit(Effect.flatMap(list, signalRound))
    rest.push(Effect.repeat(nextRound, pollSchedule), Effect.andThen(tree.exit, nextRound))
  }
  return Effect.all(rest, { concurrency: "unbounded" })
})
