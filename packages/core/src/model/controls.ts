// What stopping a job, signalling it and waiting on it take and give.
import { Schema } from "effect"
import { Cursor, Pattern } from "./reading.ts"
import { JobInfo } from "./Result.ts"
import { Signal, StopOrder } from "./stopping.ts"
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

const isPort = Schema.is(Is.wholeNumber(1, 65535))

export const WaitOptions = Is.optionsOf({
  /** Output after `cursor` that holds this text or matches this RegExp. Escapes are ignored. */
  text: Pattern,
  /** The same, on a terminal's screen. */
  screen: Pattern,
  /** A TCP port on which one of the job's own processes listens, or `"any"` for the first. */
  port: Is.expecting<number | "any">('a port from 1 to 65535, or "any"', (port) => port === "any" || isPort(port)),
  /** With `"anyone"`, the port counts once it takes connections on loopback, whoever listens. For containers. */
  portOwner: Schema.Literals(["job", "anyone"]),
  /** This long without output, input or a resize. */
  quiet: Is.FiniteDuration,
  /** A process of the job is blocked on reading its input. Fails with `Unavailable` where that cannot be told. */
  input: Schema.Boolean,
  timeout: Is.AnyDuration,
  /** Where `text` is looked for and `output` starts. By default 0, so that earlier output counts. */
  cursor: Cursor,
})

/** What `Job.waitFor` waits for. With no condition it waits for the end or the timeout. */
export type WaitOptions = typeof WaitOptions.Type

export const Waited = Schema.Struct({
  /** A match on the screen is `"text"` too. */
  reason: Schema.Literals(["text", "port", "quiet", "input", "ended", "timeout"]),
  /** The output since the given cursor, cleaned and cut like a result's `text`. */
  output: Schema.String,
  omittedBytes: Schema.Int,
  /** The cursor after `output`. */
  cursor: Schema.Int,
  /** The cursor just after a match of `text`, from which to wait for what follows it. */
  matchCursor: Schema.optionalKey(Schema.Int),
  /** With the reason `"port"`. */
  port: Schema.optionalKey(Schema.Int),
  info: JobInfo,
})

/** Why `Job.waitFor` returned, and what the job wrote. */
export type Waited = typeof Waited.Type
