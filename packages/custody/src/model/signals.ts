// The names and numbers of signals.
import { constants } from "node:os"
import { Predicate } from "../effect.ts"
import * as Is from "./validate.ts"

/** Whether this system has a signal of this name. */
export const isSignal = (name: unknown): name is NodeJS.Signals =>
  Predicate.isString(name) && Object.hasOwn(constants.signals, name)

export const Signal = Is.expecting<NodeJS.Signals>('a name such as "SIGINT"', isSignal)

/** The number of SIGRTMIN in glibc, and so in `kill -l` nearly everywhere. */
const firstRealTime = 34

/** Such as `"SIGTERM"` or `"SIGRTMIN+3"`. */
export const signalName = (signal: number): string => {
  if (signal >= firstRealTime) return signal === firstRealTime ? "SIGRTMIN" : `SIGRTMIN+${signal - firstRealTime}`
  return Object.entries(constants.signals).find(([, number]) => number === signal)?.[0] ?? `SIG${signal}`
}

/** The inverse of `signalName`. */
export const signalNumber = (name: string): number | undefined => {
  if (isSignal(name)) return constants.signals[name]
  const [, number, realTimeOffset] = /^SIG(?:(\d+)|RTMIN\+?(\d*))$/.exec(name) ?? []
  if (realTimeOffset !== undefined) return firstRealTime + Number(realTimeOffset)
  return number === undefined ? undefined : Number(number)
}

/** Reads a signal as a person gives it to `kill`: a name in any case, with or without SIG, or a number. */
export const parseSignal = (text: string): NodeJS.Signals | undefined => {
  const given = text.trim().toUpperCase()
  const name = /^\d+$/.test(given) ? signalName(Number(given)) : given.replace(/^(?!SIG)/, "SIG")
  return isSignal(name) ? name : undefined
}

/** The exit status that a shell reports for a process that this signal has ended. */
export const statusForSignal = (signal: string): number => 128 + (signalNumber(signal) ?? 0)
