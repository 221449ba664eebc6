// A runtime folder for a test's hosts, so that their sockets and their daemon are never the user's.
import { mkdtempSync, rmSync } from "node:fs"
import { onTestFinished } from "vitest"
import { processes } from "../../support/processes.ts"
import { allGone } from "./waiting.ts"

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
export const clearRuntimeFolder = async (folder) => {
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

/** One that goes after the test, and after all that is set up later. */
export const scratchRuntimeFolder = () => {
  const folder = makeRuntimeFolder()
  onTestFinished(() => clearRuntimeFolder(folder))
  return folder
}
