// A job object, as a tree.
import { Array as Arr, Deferred, Effect } from "effect"
import type { Delivery, LeaderExit, Member, Spec, Target, Tree, Usage } from "../Engine.ts"
import { makeDiagnostics, makePoller, treeExit, withDescendants } from "../treeParts.ts"
import { wordsOf } from "../windowsCommand/quoting.ts"
import type { Ends } from "./Ends.ts"
import type { Keeper, Listed, Listing } from "./Keeper.ts"
import { codes, exitOf } from "./signals.ts"
import { inspectTree } from "../inspect/index.ts"

interface Parts {
  readonly binary: string
  readonly keeper: Keeper
  readonly ends: Ends
  /** One for each stage. */
  readonly leaders: Arr.NonEmptyReadonlyArray<number>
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
  /** The last listing that the owner has seen. A release also covers the descendants that were born after it. */
  let shown: ReadonlySet<number> = new Set()
  let last: Listing = { cpu: 0, peak: 0, members: [] }

  const list = (named: boolean): Effect.Effect<ReadonlyArray<Listed>> =>
    Effect.map(
      Effect.suspend(() => (emptied ? Effect.undefined : keeper.ask("list", named))),
      (listing) => (last = listing ?? { ...last, members: [] }).members,
    )

  const argvOf = ({ pid, line, program = "" }: Listed): Member["argv"] =>
    [spec.argv, ...(spec.pipeTo ?? [])][leaders.indexOf(pid)] ?? (line === undefined ? [program] : wordsOf(line))

  const processes = Effect.map(list(true), (found) => {
    shown = new Set(found.map(({ pid }) => pid))
    return found.map((one) => ({ pid: one.pid, ppid: one.ppid, argv: argvOf(one), cpu: one.cpu, memory: one.memory }))
  })

  const members = Effect.map(processes, (found) => found.map(({ pid, ppid, argv }) => ({ pid, ppid, argv })))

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
    for (let found: ReadonlySet<number> = new Set(targets), round = 0; round < 16; round++) {
      const members = yield* list(false)
      found = withDescendants(
        found,
        members.filter(({ pid }) => !shown.has(pid)),
      )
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
    ...inspectTree({ leaders, input: undefined, outputs: () => [], members, list: list(false) }),
    processes,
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
    onDiagnostic: diagnostics.listen,
  }
  return { tree, beforeClose: () => void sent.add("SIGKILL") }
}
