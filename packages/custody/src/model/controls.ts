// What stopping a job and signalling it take.
import { Schema } from "../effect.ts"
import { StopOrder } from "./options.ts"
import { Signal } from "./signals.ts"
import * as Is from "./validate.ts"

export const SignalOptions = Is.optionsOf({ to: Schema.Literals(["leader", "group", "tree"]) })
export type SignalOptions = typeof SignalOptions.Type

export const StopOptions = Is.optionsOf({
  /** In place of the job's own, as are the next two. */
  grace: Is.FiniteDuration,
  stopSignal: Signal,
  stopOrder: StopOrder,
  /** The `stopReason` to record: `"requested"` by default. */
  reason: Schema.Literals(["requested", "timeout", "idle", "limit"]),
})

/** Options of `Job.stop`. */
export type StopOptions = typeof StopOptions.Type
