// Presents a job object as a tree.
import { Array as Arr, Deferred, Effect } from "../../effect.ts"
import type { Delivery, LeaderExit, Member, Spec, Target, Tree, TreeUsage } from "../Engine.ts"
import { makeDiagnostics, makePoller, treeExit, withDescendants } from "../treeParts.ts"
import { wordsOf } from "../windowsCommand/quoting.ts"
import type { JobListing, ListedProcess, WindowsKeeper } from "./WindowsKeeper.ts"
import { inspectTree } from "../inspect/index.ts"
import { drainAll } from "../pipes/streams.ts"

/**
 * Windows has no signals. A process can be ended by force, with an exit code of our choice, or be sent Ctrl+C. These
 * are the codes for each signal, as a shell would report them, and 0 stands for Ctrl+C.
 */
const exitCodes: ReadonlyMap<NodeJS.Signals, number> = new Map([
  ["SIGINT", 0],
  ["SIGQUIT", 131],
  ["SIGKILL", 137],
  ["SIGTERM", 143],
])

/** STATUS_CONTROL_C_EXIT, with which a process ends that does not handle Ctrl+C. */
const interrupted = 0xc000013a

/** A program may exit with 143 by itself, so a code stands for a signal only if that was sent. */
const exitOf = (exitCode: number, sent: ReadonlySet<NodeJS.Signals>): LeaderExit => {
  if (exitCode === interrupted) return { _tag: "Signaled", signal: "SIGINT" }
  const signal = exitCode === 0 ? undefined : [...sent].find((name) => exitCodes.get(name) === exitCode)
  return signal === undefined ? { _tag: "Exited", exitCode } : { _tag: "Signaled", signal }
}

/** `leaders` has the pid of each stage. */
export const makeTree = (keeper: WindowsKeeper, leaders: Arr.NonEmptyReadonlyArray<number>, spec: Spec): Tree => {
  const { ends, sentSignals } = keeper
  const diagnostics = makeDiagnostics()
  const poller = makePoller()
  let held = true
  let emptied = false
  /** The last listing that the owner has seen. A release also covers the descendants that were born after it. */
  let shown: ReadonlySet<number> = new Set()
  let last: JobListing = { cpu: 0, peak: 0, members: [] }

  const list = (named: boolean): Effect.Effect<ReadonlyArray<ListedProcess>> =>
    Effect.map(
      Effect.suspend(() => (emptied ? Effect.undefined : keeper.ask("list", named))),
      (listing) => (last = listing ?? { ...last, members: [] }).members,
    )

  const argvOf = ({ pid, line, program = "" }: ListedProcess): Member["argv"] =>
    [spec.argv, ...(spec.pipeTo ?? [])][leaders.indexOf(pid)] ?? (line === undefined ? [program] : wordsOf(line))

  const processes = Effect.map(list(true), (found) => {
    shown = new Set(found.map(({ pid }) => pid))
    return found.map((one) => ({ pid: one.pid, ppid: one.ppid, argv: argvOf(one), cpu: one.cpu, memory: one.memory }))
  })

  const members = Effect.map(processes, (found) => found.map(({ pid, ppid, argv }) => ({ pid, ppid, argv })))

  const leaderExit = (pid: number): Effect.Effect<LeaderExit> =>
    Effect.raceFirst(
      Effect.map(Deferred.await(keeper.exitCodeOf(pid)), (code) => exitOf(code, sentSignals)),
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
    const code = exitCodes.get(name)
    if (code === undefined) {
      const living = (yield* list(false)).filter(({ pid }) => all || pids.includes(pid))
      return { leader: false, failures: living.map(({ pid }) => ({ pid, code: "ENOSYS" })) }
    }
    sentSignals.add(name)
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
      keeper.keepOutputsOpen(diagnostics.report)
      yield* keeper.ask("release", pids.length, ...pids)
    }
    poller.hurry()
  })

  return {
    pid: leaders[0],
    engine: "supervisor",
    signals: new Set(exitCodes.keys()),
    inputs: ends.inputs,
    outputs: ends.outputs,
    terminal: undefined,
    exit,
    ...inspectTree({ leaders, input: undefined, outputs: () => [], members, list: list(false) }),
    processes,
    usage: Effect.map(list(false), (found): TreeUsage => ({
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
    drain: drainAll(ends.outputs),
    release,
    setHeld: (value) =>
      Effect.suspend(() => {
        if (!value) keeper.keepOutputsOpen(diagnostics.report)
        held = value
        keeper.setRef(value)
        poller.hurry()
        return Effect.asVoid(keeper.ask("let-go", !value))
      }),
    onDiagnostic: diagnostics.listen,
  }
}
