// A pool for Vitest whose workers, and so the agent hosts that they start, can reach nothing but their own loopback.
import { spawnSync } from "node:child_process"
import { join } from "node:path"
import { ForksPoolWorker } from "vitest/node"

const launcher = join(import.meta.dirname, "offline.sh")
const variables = { HOST_TESTS_NODE: process.execPath }

let isPossible

const canGoOffline = () => {
  if (isPossible !== undefined) return isPossible
  isPossible = spawnSync(launcher, ["--version"], { env: { ...process.env, ...variables } }).status === 0
  const why = "This machine cannot make a network namespace for the hosts' tests."
  if (!isPossible && process.env.CI) throw new Error(why)
  if (!isPossible) console.warn(`${why} They run with only their config to keep them offline.`)
  return isPossible
}

class OfflineWorker extends ForksPoolWorker {
  name = "offline"

  /** Vitest forks `process.execPath`, and has no option for another program. */
  start() {
    if (canGoOffline()) process.execPath = launcher
    try {
      return super.start()
    } finally {
      process.execPath = variables.HOST_TESTS_NODE
    }
  }
}

export const offline = {
  name: "offline",
  createPoolWorker: (options) => new OfflineWorker({ ...options, env: { ...options.env, ...variables } }),
}
