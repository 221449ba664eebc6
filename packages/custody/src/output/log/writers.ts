// Who writes a log: one layer of one host. A writer's name is in its files' names, and tells others whether it lives.
import { randomBytes } from "node:crypto"
import { existsSync } from "node:fs"
import { Effect, type Scope } from "effect"
import { attempt } from "../../model/attempt.ts"
import { errnoOf } from "../../model/errno.ts"
import { isOwnProc, readStat } from "../../engine/procfs.ts"

/** The host's pid, its birth or else 0, this copy of the module, and the layer. Each thread has a copy of its own. */
export const writerNames = /[1-9]\d*-\d+-[0-9a-f]{6}\d+/

const copy = randomBytes(3).toString("hex")
const open = new Set<string>()
let layers = 0

/** Pids are given out again, and in a container the host gets the same one every time. Only Linux tells births. */
const birthOf = (pid: number): number | undefined => attempt(() => (isOwnProc() ? readStat(pid)?.start : undefined))

const exists = (pid: number): boolean => {
  if (attempt(isOwnProc)) return existsSync(`/proc/${pid}`)
  try {
    process.kill(pid, 0)
    return true
  } catch (error) {
    return errnoOf(error) === "EPERM"
  }
}

/** A new writer's name. It is at work until the scope closes. */
export const makeWriter: Effect.Effect<string, never, Scope.Scope> = Effect.acquireRelease(
  Effect.sync(() => {
    const name = `${process.pid}-${birthOf(process.pid) ?? 0}-${copy}${++layers}`
    open.add(name)
    return name
  }),
  (name) => Effect.sync(() => open.delete(name)),
)

/** Whether a writer may still be at work. Of another host's layers, all count for as long as that host lives. */
export const isAtWork = (name: string): boolean => {
  const [host, born, layer] = name.split("-")
  const [pid, birth] = [Number(host), Number(born)]
  if (pid === process.pid && layer?.startsWith(copy)) return open.has(name)
  return exists(pid) && (birth === 0 || birth === (birthOf(pid) ?? birth))
}
