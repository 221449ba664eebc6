// Chooses how a spec's leader is spawned, and does all that may have to wait beforehand.
import { Effect } from "effect"
import { type SpawnError, Unavailable } from "../../model/errors.ts"
import type { Spec } from "../Engine.ts"
import { roomToLoad } from "../descriptorLimit.ts"
import { isOwnProc, readProc } from "../procfs.ts"
import { attempt } from "../../model/attempt.ts"
import { changesUser, spawnError } from "../locate.ts"
import { refusalOf, type Stage } from "../stages.ts"
import { bun } from "../pipes/bun.ts"
import { bunPtyLaunch } from "./bunPty.ts"
import type { Launch } from "./Child.ts"
import { loadNodePty } from "./loadNodePty.ts"
import { nodePtyLaunch } from "./nodePty.ts"
import { pipeLaunch } from "./pipeChild.ts"
import type { Platform } from "../platform.ts"
import type { RealPipes } from "./realPipes.ts"
import type { Watchdog } from "./Watchdog.ts"
import { lacksOnWindows } from "./windowsFamily.ts"

const noTerminal = (cause: string): Unavailable =>
  new Unavailable({ reason: "Pty", message: `Cannot open a terminal: ${cause}.` })

const noUser = (cause: string): Unavailable =>
  new Unavailable({
    reason: "User",
    message: `The node engine cannot set a uid or gid ${cause}. Use the supervisor engine, on Linux.`,
  })

const hasNoGroups = (): boolean => /^Groups:\s*$/m.test(attempt(() => readProc("self/status")) ?? "")

/** Whether processes can be measured here. */
export const canMeasure = (os: NodeJS.Platform): boolean => os === "linux" && attempt(isOwnProc) !== false

/** Why this engine cannot do here what the spec asks, if it cannot. */
export const shortfall = (spec: Spec, os: NodeJS.Platform): Unavailable | undefined => {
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

/** For a leader that is to have no pipes of the watchdog's. */
export const noPipes = (): RealPipes => new Map()

/** Runs `use` with the step that spawns. Other starts on pipes wait meanwhile. */
export const withLaunch = Effect.fnUntraced(function* <A, R>(
  stage: Stage,
  platform: Platform,
  watchdog: Watchdog,
  use: (launch: Launch) => Effect.Effect<A, SpawnError, R>,
): Effect.fn.Return<A, SpawnError | Unavailable, R> {
  const { spec, file } = stage
  const { io } = spec
  const { os } = platform
  if (io._tag === "Pipes") {
    if (os !== "linux") return yield* use(pipeLaunch(stage, io, os, noPipes))
    return yield* watchdog.withPipes((open) => use(pipeLaunch(stage, io, os, () => open(io.fds))))
  }
  if (bun === undefined) {
    yield* Effect.mapError(roomToLoad, (code) => spawnError(spec, code))
    return yield* use(nodePtyLaunch(yield* loadNodePty, file, spec, io, platform))
  }
  if (bun.Terminal === undefined) return yield* noTerminal("this Bun has none. Upgrade it, or use pipes")
  return yield* use(bunPtyLaunch(bun, file, spec, io))
})
