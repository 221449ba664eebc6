// The engine that runs everywhere, on `node:child_process`.
import { Array as Arr, Effect, Scope } from "effect"
import type { Engine, Pipes } from "../Engine.ts"
import { type Handover, withHandover } from "../files/handover.ts"
import { spawnError } from "../locate.ts"
import { hostPlatform, type Platform } from "../platform.ts"
import { locateStages, type Stage, type Stages } from "../stages.ts"
import { makeDiagnostics } from "../treeParts.ts"
import { noPipes, shortfall, withLaunch } from "./launch.ts"
import { pipeMaker } from "./makePipe.ts"
import { pipeLaunch } from "./pipeChild.ts"
import { joinFamilies, plumb } from "./pipeline.ts"
import { posixFamilies } from "./posixFamily.ts"
import { type Leader, spawnLeader } from "./spawnLeader.ts"
import { makeTree } from "./tree.ts"
import { Watchdog } from "./Watchdog.ts"
import { lacksOnWindows, windowsFamilies } from "./windowsFamily.ts"

export type { Platform } from "../platform.ts"

/** Makes the engine. That starts no process and loads nothing native. */
export const makeNodeEngine = Effect.fnUntraced(function* (
  overrides: Partial<Platform> = {},
): Effect.fn.Return<Engine, never, Scope.Scope> {
  const platform = { ...hostPlatform, ...overrides }
  const { os } = platform
  const watchdog = new Watchdog(os)
  yield* Effect.addFinalizer(() => Effect.promise(() => watchdog.close()))
  const expectFamily = os === "win32" ? windowsFamilies(platform) : posixFamilies(platform, watchdog)
  const makePipe = pipeMaker(platform, watchdog)

  const startOne = Effect.fnUntraced(function* ({ spec, commit }: Handover, stage: Stage) {
    const diagnostics = makeDiagnostics()
    const { tree, started } = yield* withLaunch({ ...stage, spec }, platform, watchdog, (launch) => {
      const acquire = Effect.map(
        Effect.andThen(commit, spawnLeader(spec, launch, expectFamily, diagnostics.report)),
        (leader) => ({
          ...makeTree({ ...leader, leaders: [leader], diagnostics }, spec, platform),
          started: leader.child.started,
        }),
      )
      return Effect.acquireRelease(acquire, ({ close }) => close)
    })
    yield* Effect.mapError(started, (code) => spawnError(spec, code))
    return tree
  })

  /** The scope `setup` holds the children's ends of the pipes. */
  const startPipeline = Effect.fnUntraced(function* (
    { spec, commit }: Handover,
    io: Pipes,
    stages: Stages,
    setup: Scope.Scope,
  ) {
    const diagnostics = makeDiagnostics()
    const { ioOf, join } = yield* Scope.provide(plumb(spec, io, makePipe), setup)
    const treeOf = (leaders: Arr.NonEmptyReadonlyArray<Leader>): ReturnType<typeof makeTree> => {
      const child = join(Arr.map(leaders, (one) => one.child))
      return makeTree(
        { child, family: joinFamilies(leaders.map((one) => one.family)), leaders, diagnostics },
        spec,
        platform,
      )
    }
    const spawned: Array<Leader> = []
    const spawnAll = Effect.forEach(stages, (stage, index) => {
      const launch = pipeLaunch(stage, ioOf(index), os, noPipes)
      return Effect.tap(spawnLeader(stage.spec, launch, expectFamily, diagnostics.report), (leader) =>
        Effect.sync(() => spawned.push(leader)),
      )
    })
    const acquire = Effect.andThen(commit, spawnAll).pipe(
      Effect.onError(() => (Arr.isArrayNonEmpty(spawned) ? treeOf(spawned).close : Effect.void)),
      Effect.map(treeOf),
    )
    return (yield* Effect.acquireRelease(acquire, ({ close }) => close)).tree
  })

  const start: Engine["start"] = Effect.fnUntraced(function* (spec) {
    const refusal = shortfall(spec, os)
    if (refusal !== undefined) return yield* refusal
    const stages = yield* locateStages(spec, os !== "win32")
    return yield* withHandover(spec, (handover) => {
      const { io } = handover.spec
      if (stages.length === 1 || io._tag === "Pty") return startOne(handover, stages[0])
      return Effect.scopedWith((setup) => startPipeline(handover, io, stages, setup))
    })
  })

  return {
    name: "node",
    lacks: os === "win32" ? lacksOnWindows : undefined,
    start,
    pipe: Effect.suspend(() => Effect.orElseSucceed(makePipe(), () => undefined)),
  }
})
