import { constants } from "node:buffer"
import * as Is from "./validate.ts"

const KiB = 1024
const MiB = 1024 * 1024

/** A stream becomes one string, so its cap cannot exceed the longest string of the runtime. */
export const StreamBytes = Is.wholeNumber(256, constants.MAX_STRING_LENGTH)

const fields = {
  /** How long a start may take, once it has its turn: 10 seconds. */
  startDeadline: Is.AnyDuration,
  /** A result's `text`: 50 KiB. */
  textBytes: Is.wholeNumber(256, 16 * MiB),
  /** The `maxBuffer` of commands that set none. */
  streamBytes: StreamBytes,
  /** One line of `lines` and `onLine`: 16 MiB. */
  lineBytes: Is.wholeNumber(4, 256 * MiB),
  /** One job's log: 64 MiB. */
  logBytes: Is.wholeNumber(KiB),
  /** All logs together: 1 GiB. */
  totalLogBytes: Is.wholeNumber(KiB),
  /** How long the log of an ended job is kept: 7 days. */
  logAge: Is.AnyDuration,
  /** Running terminals: 256. */
  terminals: Is.wholeNumber(0),
  /** Ended terminals that can still be looked up, and as many other jobs: 100. */
  remembered: Is.wholeNumber(0),
  /** One job's diagnostics: 4 KiB. */
  diagnosticBytes: Is.wholeNumber(256),
}

/** The bounds on what a layer keeps. */
export type LimitOptions = Is.Options<typeof fields>

export const LimitOptions = Is.optionsOf(fields)

/** Durations are in milliseconds. */
export type Limits = { readonly [Name in keyof LimitOptions]-?: number }

export const limitsFrom = (given: LimitOptions = {}): Limits => ({
  startDeadline: Is.toMillis(given.startDeadline ?? "10 seconds"),
  textBytes: given.textBytes ?? 50 * KiB,
  streamBytes: given.streamBytes ?? 16 * MiB,
  lineBytes: given.lineBytes ?? 16 * MiB,
  logBytes: given.logBytes ?? 64 * MiB,
  totalLogBytes: given.totalLogBytes ?? 1024 * MiB,
  logAge: Is.toMillis(given.logAge ?? "7 days"),
  terminals: given.terminals ?? 256,
  remembered: given.remembered ?? 100,
  diagnosticBytes: given.diagnosticBytes ?? 4 * KiB,
})
