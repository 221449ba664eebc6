// What the supervisor's tests share.
import { spawnSync } from "node:child_process"
import { chmodSync, copyFileSync, readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { Effect } from "effect"
import { root, scratch, until } from "../../../test/support/machine.ts"
import { binaryPath } from "../../custody/src/engine/binary.ts"

export const linux = process.platform === "linux"

export const binary = join(root, binaryPath)

const pipes = { _tag: "Pipes", fds: ["input", "output", "output"], session: "own" } as const

export const spec = (script, more = {}) =>
  ({
    argv: ["bash", "--norc", "-c", script],
    cwd: "/",
    env: { PATH: "/usr/bin:/bin" },
    io: pipes,
    grace: 100,
    ...more,
  }) as const

/** Starts a script. `said` waits for a pattern in its output, and gives the match. */
export const start = Effect.fnUntraced(function* (engine, script, more = {}) {
  const tree = yield* engine.start(spec(script, more))
  let text = ""
  for (const outlet of tree.outputs.values()) outlet.read((bytes) => (text += bytes))
  return { tree, text: () => text, said: (pattern) => until(() => pattern.exec(text), `${pattern} from ${script}`) }
})

/** Runs a script to its end, and gives its output. */
export const run = (engine, script, more = {}) =>
  Effect.scoped(
    Effect.gen(function* () {
      const { tree, text } = yield* start(engine, script, more)
      yield* tree.exit
      yield* tree.drain
      return text().trim()
    }),
  )

/** A field of /proc/PID/status, or `undefined` if not even a zombie is left. */
export const status = (pid, field) => {
  try {
    return new RegExp(`^${field}:\\s*(.*)`, "m").exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]
  } catch {
    return undefined
  }
}

export const parentOf = (pid) => Number(status(pid, "PPid"))

/** A folder that any user may use, with its own copy of the helper. */
export const site = Effect.map(scratch, (folder) => {
  chmodSync(folder, 0o777)
  const helper = join(folder, "helper")
  copyFileSync(binary, helper)
  const lock = join(folder, "lock")
  return {
    folder,
    helper,
    /** Begins a script. Its descendants inherit the lock, so none can hide from `occupied`, however fast it moves. */
    enter: `exec 9>>${lock}; flock -s 9;`,
    occupied: () => spawnSync("flock", ["-n", lock, "true"]).status !== 0,
    /** The living helpers and keepers that run this copy. */
    supervisors: () => readdirSync("/proc").filter((pid) => commandOf(pid).startsWith(`${helper}\0`)),
  }
})

const commandOf = (pid) => {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, "latin1")
  } catch {
    return ""
  }
}
