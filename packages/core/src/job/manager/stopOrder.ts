// Who gets a stop's first signal, and when. A program should get the chance that its own operator would give it: one
// signal, while its helpers are still alive.
import { Clock, Effect, Schedule } from "effect"
import type { Reaction, Target, Tree } from "../../engine/Engine.ts"
import type { StopOrder } from "../../model/stopping.ts"

export interface Asking {
  readonly signal: NodeJS.Signals
  readonly order: StopOrder
  /** The members that the stop is for. */
  readonly everyone: "tree" | ReadonlyArray<number>
  readonly send: (signal: NodeJS.Signals, target: Target) => Effect.Effect<void>
  /** Counts these members as asked to end, without signalling them. */
  readonly passOver: (pids: ReadonlyArray<number>) => Effect.Effect<void>
  /** How much of the grace has passed, from 0 to 1. */
  readonly graceUsed: () => number
}

/** Nothing announces the death of a process other than a leader, so it is looked for at growing pauses. */
const soon = Schedule.min([Schedule.exponential(2), Schedule.spaced(20)])

/**
 * The members whose turn has come. `first` is the tree as the stop found it, since a handler may be gone once it has run.
 * A process that was born since is part of its parent's cleanup, and is left alone for as long as that parent lives.
 */
const dueMembers = (
  members: ReadonlyArray<Reaction>,
  first: ReadonlyMap<number, Reaction>,
  signalled: ReadonlySet<number>,
  isLate: boolean,
): ReadonlyArray<number> => {
  const living = new Map(members.map((member) => [member.pid, member]))
  const isDue = (member: Reaction): boolean => {
    const isNew = !first.has(member.pid)
    // The bound is for a listing that reused pids have made circular.
    for (
      let [child, depth] = [member, 0], parent;
      (parent = living.get(child.ppid)) && depth++ < living.size;
      child = parent
    ) {
      const { handles, isInteractiveShell, passesItTwice } = first.get(parent.pid) ?? parent
      if (isInteractiveShell || passesItTwice) continue
      if (isNew && signalled.has(parent.pid)) return false
      if (handles && !isLate && !(first.get(child.pid) ?? child).isForeground) return false
    }
    return true
  }
  return members.filter((member) => !signalled.has(member.pid) && isDue(member)).map(({ pid }) => pid)
}

/** A SIGHUP that reaches bash just before its prompt is not acted on until the next key or SIGHUP. */
const hangUpAgainAfter = 500

/** Hanging up on a shell also hangs up on its commands, so it waits until they have gone, or nearly the whole grace. */
const hangUpOnShells = (
  list: Effect.Effect<ReadonlyArray<Reaction>>,
  { send, graceUsed }: Asking,
): Effect.Effect<unknown> => {
  const hungUpAt = new Map<number, number>()
  const once = Effect.flatMap(Effect.zip(list, Clock.currentTimeMillis), ([members, now]) => {
    const parents = new Set(members.map(({ ppid }) => ppid))
    const isDue = (pid: number): boolean => {
      const last = hungUpAt.get(pid)
      if (last === undefined) return !parents.has(pid) || graceUsed() >= 0.9
      return !parents.has(pid) && now - last >= hangUpAgainAfter
    }
    const due = members.filter(({ pid, isInteractiveShell }) => isInteractiveShell && isDue(pid)).map(({ pid }) => pid)
    for (const pid of due) hungUpAt.set(pid, now)
    return due.length === 0 ? Effect.void : send("SIGHUP", due)
  })
  return Effect.repeat(once, soon)
}

/** Signals those whose turn it is now, and gives the rest of the work, to be run until the tree has gone. */
export const askToEnd = Effect.fnUntraced(function* (
  tree: Tree,
  asking: Asking,
): Effect.fn.Return<Effect.Effect<unknown>> {
  const { signal, order, everyone, send, passOver, graceUsed } = asking
  const list = Effect.map(tree.reactions(signal), (all) =>
    all.filter(({ pid }) => everyone === "tree" || everyone.includes(pid)),
  )
  const members = order === "together" && tree.terminal === undefined ? [] : yield* list
  const first = new Map(members.map((member) => [member.pid, member]))
  const signalled = new Set<number>()
  const due = dueMembers(members, first, signalled, false)
  const rest = members.some(({ isInteractiveShell }) => isInteractiveShell) ? [hangUpOnShells(list, asking)] : []

  // A wrapper that would pass the signal on twice is not sent it. Its command is, and the wrapper ends with that.
  const isWrapper = (pid: number): boolean => first.get(pid)?.passesItTwice === true
  const sendTo = (pids: ReadonlyArray<number>): Effect.Effect<void> => {
    for (const pid of pids) signalled.add(pid)
    const [wrappers, others] = [pids.filter(isWrapper), pids.filter((pid) => !isWrapper(pid))]
    return Effect.andThen(
      wrappers.length === 0 ? Effect.void : passOver(wrappers),
      others.length === 0 ? Effect.void : send(signal, others),
    )
  }
  if (order === "leader") {
    yield* send(signal, "leader")
    rest.push(Effect.flatMap(tree.exit, () => send(signal, everyone)))
  } else if (order === "together" || (due.length === members.length && !due.some(isWrapper))) {
    yield* send(signal, everyone)
  } else {
    yield* sendTo(due)
    const nextTurn = Effect.flatMap(list, (now) => sendTo(dueMembers(now, first, signalled, graceUsed() >= 0.5)))
    rest.push(Effect.repeat(nextTurn, soon), Effect.andThen(tree.exit, nextTurn))
  }
  return Effect.all(rest, { concurrency: "unbounded" })
})
