// Windows has no signals. A process can be ended by force, with an exit code of our choice, or get Ctrl+C.
import type { LeaderExit } from "../Engine.ts"

/** The exit code that each signal ends a process with, as a shell would report it. 0 stands for Ctrl+C. */
export const codes: ReadonlyMap<NodeJS.Signals, number> = new Map([
  ["SIGINT", 0],
  ["SIGQUIT", 131],
  ["SIGKILL", 137],
  ["SIGTERM", 143],
])

/** STATUS_CONTROL_C_EXIT, with which a process ends that does not handle Ctrl+C. */
const interrupted = 0xc000013a

/** A program may exit with 143 by itself, so a code stands for a signal only if that was sent. */
export const exitOf = (exitCode: number, sent: ReadonlySet<NodeJS.Signals>): LeaderExit => {
  if (exitCode === interrupted) return { _tag: "Signaled", signal: "SIGINT" }
  const signal = exitCode === 0 ? undefined : [...sent].find((name) => codes.get(name) === exitCode)
  return signal === undefined ? { _tag: "Exited", exitCode } : { _tag: "Signaled", signal }
}
