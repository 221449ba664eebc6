import type { Duration } from "effect"
import { ByteLimit } from "./options.ts"
import * as Is from "./validate.ts"

/** The bounds on what a layer keeps. */
export interface LimitOptions {
  /** How long a start may take: 10 seconds. */
  readonly startDeadline?: Duration.Input | undefined
  /** A result's `text`: 50 KiB. */
  readonly textBytes?: number | undefined
  /** A result's `stdout`, and its `stderr`: 16 MiB each. */
  readonly streamBytes?: number | undefined
  /** One job's log: 64 MiB. */
  readonly logBytes?: number | undefined
  /** All logs together: 1 GiB. */
  readonly totalLogBytes?: number | undefined
  /** How long the log of an ended job is kept: 7 days. */
  readonly logAge?: Duration.Input | undefined
  /** Running terminals: 256. */
  readonly terminals?: number | undefined
  /** Ended jobs that can still be looked up: 100. */
  readonly remembered?: number | undefined
  /** One job's diagnostics: 4 KiB. */
  readonly diagnosticBytes?: number | undefined
}

/** Durations are in milliseconds. */
export type Limits = { readonly [Name in keyof LimitOptions]-?: number }

const [KiB, MiB] = [1024, 1024 * 1024]

export const limitsFrom = (given: LimitOptions = {}): Limits => ({
  startDeadline: Is.toMillis(given.startDeadline ?? "10 seconds"),
  textBytes: given.textBytes ?? 50 * KiB,
  streamBytes: given.streamBytes ?? 16 * MiB,
  logBytes: given.logBytes ?? 64 * MiB,
  totalLogBytes: given.totalLogBytes ?? 1024 * MiB,
  logAge: Is.toMillis(given.logAge ?? "7 days"),
  terminals: given.terminals ?? 256,
  remembered: given.remembered ?? 100,
  diagnosticBytes: given.diagnosticBytes ?? 4 * KiB,
})

export const LimitFields = Is.optionsOf({
  startDeadline: Is.AnyDuration,
  textBytes: Is.wholeNumber(256, 16 * MiB),
  streamBytes: ByteLimit,
  logBytes: Is.wholeNumber(KiB),
  totalLogBytes: Is.wholeNumber(KiB),
  logAge: Is.AnyDuration,
  terminals: Is.wholeNumber(0),
  remembered: Is.wholeNumber(0),
  diagnosticBytes: Is.wholeNumber(256),
} satisfies Record<keyof LimitOptions, unknown>)

/** Deletes the entries that were added first, until this many are left. */
export const keepNewest = (map: Map<unknown, unknown>, count: number): void => {
  for (const key of map.keys()) {
    if (map.size <= count) return
    map.delete(key)
  }
}
