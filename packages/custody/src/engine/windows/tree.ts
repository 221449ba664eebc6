// A job object, as a tree.
import { Array as Arr, Deferred, Effect } from "effect"
import type { Delivery, LeaderExit, Member, Spec, Target, Tree, Usage } from "../Engine.ts"
import { listeningPorts, wantsInput } from "../inspect/index.ts"
import { makeDiagnostics } from "../node/diagnostics.ts"
import { withoutTraits } from "../inspect/traits.ts"
import { makePoller } from "../node/poller.ts"
import { treeExit } from "../stages.ts"
import { wordsOf } from "../windowsCommand/quoting.ts"
import type { Ends } from "./Ends.ts"
import type { Keeper, Listed, Listing } from "./Keeper.ts"
import { codes, exitOf } from "./signals.ts"

interface Parts {
  readonly binary: string
  readonly keeper: Keeper
  readonly ends: Ends
  /** One for each stage. */
  readonly leaders: Arr.NonEmptyReadonlyArray<number>
}

/** These members, and those of their descendants that the owner has not been shown. */
const withUnseenDescendants = (
  members: ReadonlyArray<Listed>,
  targets: ReadonlyArray<number>,
  shown: ReadonlyArray<number>,
): ReadonlySet<number> => {
  const found = new Set(targets)
  for (const parent of found) {
    for (const { pid, ppid } of members) if (ppid === parent && !shown.includes(pid)) found.add(pid)
  }
  return found
}

/** Gives the tree, and what must be called just before its keeper is closed. */
export const makeTree = (
  { binary, keeper, ends, leaders }: Parts,
  spec: Spec,
): { readonly tree: Tree; readonly beforeClose: () => void } => {
  const diagnostics = makeDiagnostics()
  const poller = makePoller()
  const sent = new Set<NodeJS.Signals>()
  let held = true
  let emptied = false
  let shown: ReadonlyArray<number> = []
  let last: Listing = { cpu: 0, peak: 0, members: [] }

  const list = (named: boolean): Effect.Effect<ReadonlyArray<Listed>> =>
    Effect.map(
      Effect.suspend(() => (emptied ? Effect.undefined : keeper.ask("list", named))),
      (listing) => (last = listing ?? { ...last, members: [] }).members,
    )

  const argvOf = ({ pid, line, program = "" }: Listed): Member["argv"] =>
    [spec.argv, ...(spec.pipeTo ?? [])][leaders.indexOf(pid)] ?? (line === undefined ? [program] : wordsOf(line))

  const processes = Effect.map(list(true), (found) => {
    shown = found.map(({ pid }) => pid)
    return found.map((one) => ({ pid: one.pid, ppid: one.ppid, argv: argvOf(one), cpu: one.cpu, memory: one.memory }))
  })

  const leaderExit = (pid: number): Effect.Effect<LeaderExit> =>
    Effect.raceFirst(
      Effect.map(Deferred.await(keeper.exitCodeOf(pid)), (code) => exitOf(code, sent)),
      Effect.map(Deferred.await(keeper.ended), (how) => ({
        _tag: "Lost" as const,
        message: `The job's helper ${how}.`,
      })),
    )

  const exit = Effect.map(
    Effect.forEach(leaders, (pid) => Effect.map(leaderExit(pid), (ending) => ({ pid, exit: ending }))),
    (stages) => stages.find((one) => one.exit._tag === "Lost")?.exit ?? treeExit(Arr.lastNonEmpty(stages).exit, stages),
  )

  const signal = Effect.fnUntraced(function* (name: NodeJS.Signals, target: Target): Effect.fn.Return<Delivery> {
    // Windows has no process groups, so the nearest thing to one is the tree.
    const all = target === "tree" || target === "group"
    const pids = all ? [] : target === "leader" ? leaders : target
    const code = codes.get(name)
    if (code === undefined) {
      const living = (yield* list(false)).filter(({ pid }) => all || pids.includes(pid))
      return { leader: false, failures: living.map(({ pid }) => ({ pid, code: "ENOSYS" })) }
    }
    sent.add(name)
    const { reached = [], refused = [] } = (yield* keeper.ask("signal", code, all, pids.length, ...pids)) ?? {}
    poller.hurry()
    return {
      leader: reached.some((pid) => leaders.includes(pid)),
      failures: refused.map((pid) => ({ pid, code: name === "SIGINT" ? "ENOTTY" : "EPERM" })),
    }
  })

  /** A child that is born while its parent is being released is found by the next listing. */
  const release = Effect.fnUntraced(function* (targets: ReadonlyArray<number>) {
    for (let found = new Set(targets), round = 0; round < 16; round++) {
      const members = yield* list(false)
      found = new Set(withUnseenDescendants(members, [...found], shown))
      const pids = members.map(({ pid }) => pid).filter((pid) => found.has(pid))
      if (pids.length === 0) break
      ends.keepOutputsOpen(binary, diagnostics.report)
      yield* keeper.ask("release", pids.length, ...pids)
    }
    poller.hurry()
  })

  const tree: Tree = {
    pid: leaders[0],
    engine: "supervisor",
    signals: new Set(codes.keys()),
    inputs: ends.inputs,
    outputs: ends.outputs,
    terminal: undefined,
    exit,
    members: Effect.map(processes, (found) => found.map(({ pid, ppid, argv }) => ({ pid, ppid, argv }))),
    processes,
    traits: Effect.map(processes, withoutTraits),
    reactions: () =>
      Effect.map(list(false), (found) =>
        found.map(({ pid, ppid }) => ({ pid, ppid, handles: false, isForeground: false, isInteractiveShell: false })),
      ),
    usage: Effect.map(list(false), (found): Usage => ({
      cpu: last.cpu,
      memory: found.reduce((sum, { memory }) => sum + memory, 0),
      ...((spec.measure === true || spec.maxMemory !== undefined) && { peakMemory: last.peak }),
    })),
    overLimit: Deferred.await(keeper.overLimit),
    emptied: Effect.gen(function* () {
      yield* exit
      while ((yield* list(false)).length > 0) yield* poller.pause(held)
      emptied = true
    }),
    signal,
    drain: Effect.asVoid(Effect.promise(() => Promise.all(Array.from(ends.outputs.values(), (one) => one.drain())))),
    release,
    setHeld: (value) =>
      Effect.suspend(() => {
        if (!value) ends.keepOutputsOpen(binary, diagnostics.report)
        held = value
        keeper.setRef(value)
        ends.setRef(value)
        poller.hurry()
        return Effect.asVoid(keeper.ask("let-go", !value))
      }),
    ports: Effect.flatMap(list(false), (found) => listeningPorts(found.map(({ pid }) => pid))),
    wantsInput: wantsInput([], ""),
    onDiagnostic: diagnostics.listen,
  }
  return { tree, beforeClose: () => void sent.add("SIGKILL") }
}
