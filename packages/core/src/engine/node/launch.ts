// Chooses how a spec's leader is spawned, and does all that may have to wait beforehand.
import { closeSync, openSync, readSync } from "node:fs"
import { Effect } from "effect"
import { type SpawnError, Unavailable } from "../../model/errors.ts"
import type { Spec } from "../Engine.ts"
import { roomToLoad } from "../../common/headroom.ts"
import { locate, spawnError } from "../locate.ts"
import { bun } from "./bun.ts"
import { bunPtyLaunch } from "./bunPty.ts"
import type { Launch } from "./Child.ts"
import { loadNodePty, nodePtyLaunch } from "./nodePty.ts"
import { pipeLaunch } from "./pipeChild.ts"
import type { Platform } from "../platform.ts"
import type { RealPipes } from "./realPipes.ts"
import type { Watchdog } from "./Watchdog.ts"

const noTerminal = (cause: string): Unavailable =>
  new Unavailable({ reason: "Pty", message: `Cannot open a terminal: ${cause}.` })

/** `execvp` would hand such a file to `sh`, where `execve` refuses it. An argv is never to meet a shell. */
const isBareText = (file: string): boolean => {
  const head = Buffer.alloc(128)
  let fd: number | undefined
  try {
    fd = openSync(file, "r")
    const start = head.toString("latin1", 0, readSync(fd, head))
    return !start.startsWith("#!") && !start.includes("\0")
  } catch {
    return false
  } finally {
    if (fd !== undefined) closeSync(fd)
  }
}

const noPipes = (): RealPipes => new Map()

/** Runs `use` with the step that spawns. Other starts on pipes wait meanwhile. */
export const withLaunch = Effect.fnUntraced(function* <A, R>(
  spec: Spec,
  platform: Platform,
  watchdog: Watchdog,
  use: (launch: Launch) => Effect.Effect<A, SpawnError, R>,
): Effect.fn.Return<A, SpawnError | Unavailable, R> {
  const { io } = spec
  const { os } = platform
  if (os === "win32") {
    if (io._tag === "Pty") return yield* noTerminal("Windows is not supported. Use pipes, or run under WSL")
    return yield* use(pipeLaunch(spec.argv[0], spec, io, os, noPipes))
  }
  const file = yield* locate(spec)
  if (isBareText(file)) return yield* spawnError(spec, "ENOEXEC")
  if (io._tag === "Pipes") {
    if (os !== "linux") return yield* use(pipeLaunch(file, spec, io, os, noPipes))
    return yield* watchdog.withPipes((open) => use(pipeLaunch(file, spec, io, os, () => open(io.fds))))
  }
  if (bun === undefined) {
    yield* Effect.mapError(roomToLoad, (code) => spawnError(spec, code))
    return yield* use(nodePtyLaunch(yield* loadNodePty, file, spec, io, platform))
  }
  if (bun.Terminal === undefined) return yield* noTerminal("this Bun has none. Upgrade it, or use pipes")
  return yield* use(bunPtyLaunch(bun, file, spec, io))
})
