// What stopping a job and signalling it take.
import { Schema } from "effect"
import { isSignal } from "../common/signals.ts"
import * as Is from "./validate.ts"

export const Signal = Is.expecting<NodeJS.Signals>('a name such as "SIGINT"', isSignal)

export const SignalOptions = Is.optionsOf({ to: Schema.Literals(["leader", "group", "tree"]) })
export type SignalOptions = typeof SignalOptions.Type

export const StopOptions = Is.optionsOf({
  /** In place of the job's own. */
  grace: Is.FiniteDuration,
  /** The `stopReason` to record: `"requested"` by default. */
  reason: Schema.Literals(["requested", "timeout", "idle", "limit"]),
})

/** Options of `Job.stop`. */
export type StopOptions = typeof StopOptions.Type
