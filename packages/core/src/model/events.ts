// What `TerminalManager` tells its subscribers.
import type { JobInfo } from "./Result.ts"

/** A change in the list of terminals. */
export interface JobEvent {
  readonly _tag: "Started" | "Detached" | "Ended" | "Removed"
  readonly info: JobInfo
}

/** Tells that a job has ended. */
export interface Notice {
  readonly info: JobInfo
  /** The last lines of its output, as text. */
  readonly tail: string
}
