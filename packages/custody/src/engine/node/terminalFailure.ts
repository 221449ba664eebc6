import { closeSync, constants, openSync } from "node:fs"
import { Predicate } from "effect"

/** As many descriptors as either runtime needs for a new terminal. */
const needed = 4

/** Spawns on a terminal. Both runtimes drop the errno of some failures, so opening terminals here throws the likely one. */
export const withErrno = <A>(spawn: () => A): A => {
  try {
    return spawn()
  } catch (error) {
    if (Predicate.hasProperty(error, "code")) throw error
    const opened: Array<number> = []
    try {
      while (opened.length < needed) opened.push(openSync("/dev/ptmx", constants.O_RDWR | constants.O_NOCTTY))
    } finally {
      for (const fd of opened) closeSync(fd)
    }
    // There is room now. Under node-pty it was then the fork. Bun closes descriptors on another thread, so its shortage
    // may have passed since it failed.
    const text = String(error)
    const code = text.includes("forkpty")
      ? "EAGAIN"
      : /Failed to (?:open|duplicate) PTY/.test(text)
        ? "EMFILE"
        : undefined
    throw code === undefined ? error : Object.assign(new Error(text), { code })
  }
}
