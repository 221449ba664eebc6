// What listing and following jobs takes and gives.
import { Schema } from "../effect.ts"
import { JobInfo } from "./Result.ts"
import * as Is from "./validate.ts"

/** A misspelt filter is refused, because ignoring it would reach every owner's jobs. */
export const OwnerFilter = Is.optionsOf({ owner: Is.Label })

/** Narrows an operation to one owner's jobs. Without an owner it sees all. */
export type OwnerFilter = typeof OwnerFilter.Type

export const NoticeFilter = Is.optionsOf({
  owner: Is.Label,
  /** Each subscriber, known by a name of its own choice, gets and acknowledges every notice for itself. */
  subscriber: Is.Label,
})

/** An `OwnerFilter` that also says whose notices an operation reads or takes. */
export type NoticeFilter = typeof NoticeFilter.Type

export const TerminalInfo = Schema.Struct({
  ...JobInfo.fields,
  /** The time since it started. */
  age: Schema.DurationFromMillis,
  /** The TCP ports on which its processes listen. Missing where that cannot be told. */
  ports: Schema.optionalKey(Schema.Array(Schema.Int)),
})

/** A row of `TerminalManager.list`. */
export type TerminalInfo = typeof TerminalInfo.Type

/** The row of a job whose ports are not known. */
export const asRow = (info: JobInfo): TerminalInfo => ({ ...info, age: info.duration })

export const JobEvent = Schema.Struct({
  _tag: Schema.Literals(["Started", "Detached", "Ended", "Removed"]),
  info: JobInfo,
})

/** A change in the list of terminals. */
export type JobEvent = typeof JobEvent.Type

export const Notice = Schema.Struct({
  info: JobInfo,
  /** The last lines of its output, as text. */
  tail: Schema.String,
})

/** Tells that a job has ended. */
export type Notice = typeof Notice.Type
