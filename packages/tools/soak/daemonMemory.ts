// Measures the daemon, which has no code of its own for that.
import assert from "node:assert/strict"
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { Effect } from "effect"
import { processes } from "./machine.ts"
import type { Memory } from "./Report.ts"
import { runtimeFolder } from "./sandbox.ts"

const file = join(runtimeFolder, "memory.json")

const quoted = (word: string): string => `'${word.replaceAll("'", "'\\''")}'`

/** A client starts the daemon with `process.execPath`, and drops NODE_OPTIONS. So a script takes the place of Node. */
export const preloadIntoDaemons = (): void => {
  const script = join(runtimeFolder, "node")
  const command = [process.execPath, "--expose-gc", "--import", import.meta.resolve("./daemonPreload.ts")]
  const text = `#!/bin/sh\nSOAK_MEMORY_FILE=${file} exec ${command.map(quoted).join(" ")} "$@"\n`
  writeFileSync(script, text, { mode: 0o700 })
  process.execPath = script
}

export const daemonMemory: Effect.Effect<Memory> = Effect.gen(function* () {
  const daemon = processes().find(({ name, zombie }) => name === "custody-daemon" && !zombie)
  assert(daemon, "There is no daemon to measure.")
  rmSync(file, { force: true })
  process.kill(daemon.pid, "SIGUSR2")
  while (!existsSync(file)) yield* Effect.sleep(10)
  return JSON.parse(readFileSync(file, "utf8"))
}).pipe(Effect.timeout("60 seconds"), Effect.orDie)
