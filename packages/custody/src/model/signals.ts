import { constants } from "node:os"
import { Predicate } from "effect"

/** Whether this system has a signal of this name. */
export const isSignal = (name: unknown): name is NodeJS.Signals =>
  Predicate.isString(name) && Object.hasOwn(constants.signals, name)

export const signalNumber = (name: string): number | undefined => (isSignal(name) ? constants.signals[name] : undefined)

/** As glibc has it, and so as `kill -l` does nearly everywhere. */
const firstRealTime = 34

/** Such as `"SIGTERM"` or `"SIGRTMIN+3"`. */
export const signalName = (signal: number): string => {
  if (signal >= firstRealTime) return signal === firstRealTime ? "SIGRTMIN" : `SIGRTMIN+${signal - firstRealTime}`
  return Object.keys(constants.signals).find((name) => signalNumber(name) === signal) ?? `SIG${signal}`
}

/** The status that a shell reports for a process that this signal has ended. It takes what `signalName` gives. */
export const statusForSignal = (name: string): number => {
  const digits = Number(/\d*$/.exec(name))
  return 128 + (signalNumber(name) ?? (name.startsWith("SIGRTMIN") ? firstRealTime + digits : digits))
}
