// The names of the numbers that the kernel reports.
import { constants } from "node:os"

const nameIn = (table: object, number: number): string | undefined =>
  Object.entries(table).find(([, value]) => value === number)?.[0]

/** Such as `"ENOENT"`. */
export const errnoName = (errno: number): string => nameIn(constants.errno, errno) ?? `errno ${errno}`

/** As glibc has it, and so as `kill -l` does nearly everywhere. */
const firstRealTime = 34

/** Such as `"SIGTERM"` or `"SIGRTMIN+3"`. */
export const signalName = (signal: number): string => {
  if (signal < firstRealTime) return nameIn(constants.signals, signal) ?? `SIG${signal}`
  return signal === firstRealTime ? "SIGRTMIN" : `SIGRTMIN+${signal - firstRealTime}`
}
