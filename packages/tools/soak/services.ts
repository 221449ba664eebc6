// The real services on a real engine, with one change: signals to chosen leaders fail.
import { join } from "node:path"
import { Effect, Layer, Logger } from "effect"
import { type InvalidOptions, layer, type Services, type Unavailable } from "effect-custody"
import * as Remote from "effect-custody/remote"
import type { Engine, Tree } from "../../custody/src/engine/Engine.ts"
import { Machine, realMachine } from "../../custody/src/job/Machine.ts"
import { makeNodeEngine } from "../../custody/src/engine/node/index.ts"
import type { EngineName } from "./Report.ts"
import { disk } from "./sandbox.ts"

export const logDir = join(disk, "logs")
/** Small enough that old logs are deleted all the time, and larger than all that one round writes. */
export const totalLogBytes = 4 * 1024 * 1024

/** The pids of the leaders that refuse signals. */
export const refusing = new Set<number>()

const kill = (pid: number, signal: NodeJS.Signals): void => {
  if (refusing.has(Math.abs(pid))) throw Object.assign(new Error("kill EPERM"), { code: "EPERM" })
  process.kill(pid, signal)
}

/** A keeper's own `kill` is out of reach, so there the refusal is made at the seam. */
const withRefusals = (tree: Tree): Tree => ({
  ...tree,
  signal: (signal, target) =>
    refusing.has(tree.pid)
      ? Effect.succeed({ leader: false, failures: [{ pid: tree.pid, code: "EPERM" }] })
      : tree.signal(signal, target),
})

const makeEngine: Machine["makeEngine"] = (choice) =>
  choice === "node"
    ? makeNodeEngine({ kill })
    : Effect.map(realMachine.makeEngine(choice), ({ name, start }): Engine => ({
        name,
        start: (spec) => Effect.map(start(spec), withRefusals),
      }))

export const services = (engine: EngineName, folder: string): Layer.Layer<Services, InvalidOptions | Unavailable> => {
  const options = { logDir: folder, limits: { totalLogBytes }, grace: 30, linger: 1, approved: ["/bin/sh"] }
  const made =
    engine === "daemon"
      ? Remote.layer({ ...options, engine: "supervisor", daemon: true })
      : Layer.provide(layer({ ...options, engine }), Layer.succeed(Machine, { ...realMachine, makeEngine }))
  return Layer.provideMerge(made, Logger.layer([]))
}
