// A runtime folder for a test's hosts, so that their sockets and their daemon are never the user's.
import { mkdtempSync, rmSync } from "node:fs"
import { onTestFinished } from "vitest"
import { processes } from "../../support/processes.ts"
import { allGone, eventually } from "./waiting.ts"

/** It is in /tmp, to be short enough for a socket. */
export const makeRuntimeFolder = () => mkdtempSync("/tmp/custody-run-")

/** The daemon that a host has started for this folder, as a list of pids. */
export const daemonsOf = (folder) =>
  processes().flatMap(({ pid, line }) =>
    /^(custody-daemon|\S+ \S+ serve --daemon) /.test(line) && `${line} `.includes(`XDG_RUNTIME_DIR=${folder} `)
      ? [pid]
      : [],
  )

/** Ends the daemon, which may be keeping terminals, and removes the folder. */
const clearRuntimeFolder = async (folder) => {
  const daemons = daemonsOf(folder)
  for (const pid of daemons) {
    try {
      process.kill(pid, "SIGTERM")
    } catch (error) {
      if (error.code !== "ESRCH") throw error
    }
  }
  await allGone(daemons)
  rmSync(folder, { recursive: true, force: true })
}

/** The arguments and environments of all that descends from a host, told by the home that it inherits. */
export const processesAt = (home) => processes().flatMap(({ line }) => (line.includes(`HOME=${home} `) ? [line] : []))

/** Ends a host with its model and its daemon, waits until nothing of it runs, and removes its folders. */
export const closeHost = async (host) => {
  await host.kill("SIGTERM")
  host.model?.close()
  await clearRuntimeFolder(host.runtime)
  await eventually(() => processesAt(host.home).length === 0, "the host's processes to end")
  rmSync(host.home, { recursive: true, force: true, maxRetries: 5 })
}

/** One that goes after the test, and after all that is set up later. */
export const scratchRuntimeFolder = () => {
  const folder = makeRuntimeFolder()
  onTestFinished(() => clearRuntimeFolder(folder))
  return folder
}
