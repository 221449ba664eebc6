// Joins a child and its family into a tree, and ends it.
import { Deferred, Effect } from "effect"
import type { LeaderExit, Tree } from "../Engine.ts"
import { listeningPorts, wantsInput } from "../inspect/index.ts"
import type { Child } from "./Child.ts"
import type { Family } from "./Family.ts"

export interface Parts {
  readonly child: Child
  readonly family: Family
  readonly exit: Deferred.Deferred<LeaderExit>
  readonly onDiagnostic: Tree["onDiagnostic"]
}

/** Milliseconds that closing waits for killed processes to go. */
const killTime = 1000
/** Nothing tells us when a process that is not our child dies, so we look, at pauses that grow to this many ms. */
const longestPause = 250

/** Gives the tree, and what closes it. */
export const makeTree = ({ child, family, exit, onDiagnostic }: Parts): { tree: Tree; close: Effect.Effect<void> } => {
  let held = true
  /** Once the leader has exited and no member was found, none can ever appear. */
  let empty = false
  const sleepers = new Set<() => void>()
  let pause = 1

  const sleep = Effect.callback<void>((resume) => {
    const cancel = (): void => {
      clearTimeout(timer)
      sleepers.delete(wake)
    }
    const wake = (): void => {
      cancel()
      resume(Effect.void)
    }
    const timer = setTimeout(wake, pause)
    if (!held) timer.unref()
    pause = Math.min(pause * 1.5, longestPause)
    sleepers.add(wake)
    return Effect.sync(cancel)
  })

  const lookSoon = Effect.sync(() => {
    pause = 1
    for (const wake of Array.from(sleepers)) wake()
  })

  const members: Tree["members"] = Effect.promise(async () => {
    if (empty) return []
    const exited = Deferred.isDoneUnsafe(exit)
    const found = await family.members()
    empty ||= exited && found.length === 0
    return found
  })

  const pids = Effect.map(members, (found) => found.map(({ pid }) => pid))

  const signal: Tree["signal"] = (name, target) =>
    Effect.promise(async () => (empty ? { leader: false, failures: [] } : family.signal(name, target))).pipe(
      Effect.tap(lookSoon),
    )

  const killAll = Effect.gen(function* () {
    for (const end = performance.now() + killTime; !empty; yield* sleep) {
      yield* Effect.promise(() => family.signal("SIGKILL", "tree"))
      const left = yield* pids
      if (empty) return
      if (performance.now() > end) return yield* Effect.logWarning(`Processes survived SIGKILL: ${left.join(", ")}`)
    }
  })

  const close = Effect.gen(function* () {
    pause = 1
    if (held) yield* killAll
    family.forget()
    child.setRef(false)
    child.close()
  })

  const tree: Tree = {
    pid: child.pid,
    engine: "node",
    inputs: child.inputs,
    outputs: child.outputs,
    terminal: child.terminal,
    exit: Deferred.await(exit),
    members,
    emptied: Effect.gen(function* () {
      yield* Deferred.await(exit)
      while ((yield* members).length > 0) yield* sleep
    }),
    signal,
    drain: Effect.asVoid(Effect.promise(() => Promise.all(Array.from(child.outputs.values(), (one) => one.drain())))),
    release: (released) => Effect.promise(() => family.release(released)).pipe(Effect.andThen(lookSoon)),
    setHeld: (value) =>
      Effect.sync(() => {
        held = value
        child.setRef(value)
      }),
    ports: Effect.flatMap(pids, listeningPorts),
    wantsInput: Effect.flatMap(pids, (found) => wantsInput(found, "")),
    onDiagnostic,
  }
  return { tree, close }
}
