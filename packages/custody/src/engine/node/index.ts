// The engine that runs everywhere, on `node:child_process`.
import { Array as Arr, Effect, Scope } from "../../effect.ts"
import { type SpawnError, Unavailable } from "../../model/errors.ts"
import type { Engine, Spec, Tree } from "../Engine.ts"
import { roomToLoad } from "../descriptorLimit.ts"
import { ownStatus } from "../procfs.ts"
import { changesUser, spawnError } from "../locate.ts"
import { type LocatedStage, type LocatedStages, locateStages, refusalOf } from "../stages.ts"
import { bun } from "../pipes/bun.ts"
import { bunPtyLaunch } from "./bunPty.ts"
import { type Launch, type Leader, spawnLeader } from "./leader.ts"
import { loadNodePty, nodePtyLaunch } from "./nodePty.ts"
import { pipeLaunch } from "./pipeChild.ts"
import { hostPlatform, type Platform } from "../platform.ts"
import { Watchdog } from "./Watchdog.ts"
import { lacksOnWindows, windowsTrackers } from "./members/windows.ts"
import { type Handover, withHandover } from "../files/handover.ts"
import { makeDiagnostics } from "../treeParts.ts"
import { connectStages, pipeMaker, type StageConnections } from "./pipeline.ts"
import { posixTrackers } from "./members/posix.ts"
import { makeTree } from "./tree.ts"
import { canMeasure } from "../usage/Meter.ts"
import type { OpenPipes } from "./sparePipes.ts"
import type { TerminalSize } from "../../model/options.ts"

const noUser = (cause: string): Unavailable =>
  new Unavailable({
    reason: "User",
    message: `The node engine cannot set a uid or gid ${cause}. Use the supervisor engine, on Linux.`,
  })

const hasNoGroups = (): boolean => /^Groups:\s*$/m.test(ownStatus())

/** The error for a spec that this engine cannot run on this system, if it cannot. */
const refusalFor = (spec: Spec, os: NodeJS.Platform): Unavailable | undefined => {
  if (os === "win32") return refusalOf(lacksOnWindows, spec)
  if (spec.maxMemory !== undefined && !canMeasure(os)) {
    const message = "Cannot limit memory: measuring it needs Linux and its /proc. Run the command without a limit."
    return new Unavailable({ reason: "MemoryLimit", message })
  }
  if (!changesUser(spec)) return undefined
  if (bun !== undefined) return noUser("under Bun")
  // node-pty leaves the supplementary groups as they are.
  return spec.io._tag === "Pty" && !hasNoGroups()
    ? noUser("on a terminal while the host has supplementary groups")
    : undefined
}

const terminalLaunch = Effect.fnUntraced(function* (
  { spec, file }: LocatedStage,
  size: TerminalSize,
  platform: Platform,
): Effect.fn.Return<Launch, SpawnError | Unavailable> {
  if (bun === undefined) {
    yield* Effect.mapError(roomToLoad, (code) => spawnError(spec, code))
    return nodePtyLaunch(yield* loadNodePty, file, spec, size, platform)
  }
  if (bun.Terminal !== undefined) return bunPtyLaunch(bun, file, spec, size)
  const message = "Cannot open a terminal: this Bun has none. Upgrade it, or use pipes."
  return yield* new Unavailable({ reason: "Pty", message })
})

/** Makes the engine. That starts no process and loads nothing native. */
export const makeNodeEngine = Effect.fnUntraced(function* (
  overrides: Partial<Platform> = {},
): Effect.fn.Return<Engine, never, Scope.Scope> {
  const platform = { ...hostPlatform, ...overrides }
  const { os } = platform
  const watchdog = new Watchdog(os)
  yield* Effect.addFinalizer(() => Effect.promise(() => watchdog.close()))
  const prepareTracker = os === "win32" ? windowsTrackers(platform) : posixTrackers(platform, watchdog)
  const makePipe = pipeMaker(platform, watchdog)

  /** Spawns the leader of each stage. If one cannot start, those before it are killed. */
  const spawnTree = Effect.fnUntraced(function* (
    { spec, commit }: Handover,
    stages: LocatedStages,
    launchOf: (stage: LocatedStage, index: number) => Launch,
    join: StageConnections["join"] = Arr.headNonEmpty,
  ): Effect.fn.Return<Tree, SpawnError, Scope.Scope> {
    const diagnostics = makeDiagnostics()
    const treeOf = (leaders: Arr.NonEmptyReadonlyArray<Leader>): ReturnType<typeof makeTree> =>
      makeTree({ child: join(Arr.map(leaders, ({ child }) => child)), leaders, diagnostics }, spec, platform)
    const spawned: Array<Leader> = []
    const spawnAll = Effect.forEach(stages, (stage, index) =>
      Effect.tap(spawnLeader(stage.spec, launchOf(stage, index), prepareTracker, diagnostics.report), (leader) =>
        Effect.sync(() => spawned.push(leader)),
      ),
    )
    const acquire = Effect.andThen(commit, spawnAll).pipe(
      Effect.onError(() => (Arr.isArrayNonEmpty(spawned) ? treeOf(spawned).close : Effect.void)),
      Effect.map(treeOf),
    )
    const { tree } = yield* Effect.acquireRelease(acquire, ({ close }) => close)
    for (const { child } of spawned) yield* Effect.mapError(child.started, (code) => spawnError(spec, code))
    return tree
  })

  const startStages = (handover: Handover, stages: LocatedStages): ReturnType<Engine["start"]> => {
    const { io } = handover.spec
    if (io._tag === "Pty") {
      return Effect.flatMap(terminalLaunch(stages[0], io, platform), (launch) =>
        spawnTree(handover, stages, () => launch),
      )
    }
    if (stages.length > 1) {
      // The children's ends of the pipes are closed with `setup`, once every stage has been spawned.
      return Effect.scopedWith((setup) =>
        Effect.flatMap(Scope.provide(connectStages(handover.spec, io, makePipe, os), setup), ({ ioOf, join }) =>
          spawnTree(handover, stages, (stage, index) => pipeLaunch(stage, ioOf(index), os), join),
        ),
      )
    }
    const onPipes = (open?: OpenPipes): ReturnType<Engine["start"]> =>
      spawnTree(handover, stages, (stage) => pipeLaunch(stage, io, os, open))
    return os === "linux" ? watchdog.withPipes(onPipes) : onPipes()
  }

  const start: Engine["start"] = Effect.fnUntraced(function* (spec) {
    const refusal = refusalFor(spec, os)
    if (refusal !== undefined) return yield* refusal
    const stages = yield* locateStages(spec, os !== "win32")
    return yield* withHandover(spec, (handover) => startStages(handover, stages))
  })

  return {
    name: "node",
    lacks: os === "win32" ? lacksOnWindows : undefined,
    start,
    pipe: Effect.suspend(() => Effect.orElseSucceed(makePipe(), () => undefined)),
  }
})
