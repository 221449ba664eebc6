import { type ChildProcess, spawn, type SpawnOptions } from "node:child_process"
import { closeSync, openSync } from "node:fs"
import { needRoomToSpawn } from "./descriptorLimit.ts"
import { inheritedMarker } from "./marker.ts"
import { toolEnv } from "./platform.ts"

/** What one of a child's descriptors is made from. */
export type Stdio = "ignore" | "pipe" | number

/**
 * The open descriptors that lack close-on-exec, which Node cannot set. All engines share the set. Each entry gives its
 * descriptor's number for as long as that is open.
 */
export const inheritable = new Set<() => number | undefined>()

/**
 * Spawns with /dev/null in the place of each inheritable descriptor. On Linux an ignored input is opened here too, since
 * the runtime would open it for reading alone, as a shell does for a background command (see `inspect/signalHandling.ts`).
 */
export const spawnClean = (
  file: string,
  args: ReadonlyArray<string>,
  options: SpawnOptions & { readonly stdio: ReadonlyArray<Stdio> },
): ChildProcess => {
  const covered = new Set(Array.from(inheritable, (descriptor) => descriptor() ?? -1))
  const spawnWith = (stdio: ReadonlyArray<Stdio>): ChildProcess => {
    needRoomToSpawn(stdio)
    return spawn(file, args, { ...options, stdio: [...stdio] })
  }
  if (process.platform === "linux" && options.stdio[0] === "ignore") covered.add(0)
  if (covered.size === 0) return spawnWith(options.stdio)
  const cover = openSync("/dev/null", "r+")
  try {
    const stdio = Array.from({ length: Math.max(options.stdio.length - 1, ...covered) + 1 }, (_, fd): Stdio => {
      const wanted = options.stdio[fd] ?? "ignore"
      return wanted === "ignore" && covered.has(fd) ? cover : wanted
    })
    return spawnWith(stdio)
  } finally {
    closeSync(cover)
  }
}

/**
 * Starts one of the engine's own `sh` scripts, in its own session and without keeping the host alive. `ps` shows the
 * name in place of the script. If it cannot start, it has no pid or this throws.
 */
export const spawnScript = (
  name: string,
  script: string,
  stdio: Array<Stdio>,
  args: ReadonlyArray<string> = [],
): ChildProcess => {
  const env = { ...toolEnv(), ...inheritedMarker(), script }
  const child = spawnClean("/bin/sh", ["-c", 'eval "$script"', name, ...args], { cwd: "/", env, stdio, detached: true })
  child.on("error", () => {}).unref()
  for (const stream of child.stdio ?? []) {
    stream?.on("error", () => {})
    setRef(stream, false)
  }
  return child
}

/** Kills a process from `spawnScript`, and waits at most a second until it is gone. */
export const endScript = (child: ChildProcess): Promise<void> =>
  new Promise((resolve) => {
    const finish = (): void => {
      clearTimeout(timer)
      for (const stream of child.stdio ?? []) stream?.destroy()
      resolve()
    }
    const timer = setTimeout(finish, 1000)
    if (!child.once("exit", finish).kill("SIGKILL")) finish()
  })

/** Sets whether a process or a stream keeps the event loop alive. Not every stream of every runtime can. */
export const setRef = (handle: object | null | undefined, ref: boolean): void => {
  Reflect.get(handle ?? {}, ref ? "ref" : "unref")?.call(handle)
}
