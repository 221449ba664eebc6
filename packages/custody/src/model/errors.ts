import { Schema } from "../effect.ts"

/** An option or argument is wrong. Nothing was started. */
export class InvalidOptions extends Schema.TaggedError<InvalidOptions>()("InvalidOptions", {
  /** The path to the offending value, such as `"env.TOKEN"`. */
  field: Schema.String,
  message: Schema.String,
}) {}

/** The command never started. An errno is reported in `code`, and is never an exit code. */
export class SpawnError extends Schema.TaggedError<SpawnError>()("SpawnError", {
  reason: Schema.Literals([
    "NotFound",
    "NotExecutable",
    "BadCwd",
    "BadFile",
    "BadUser",
    "TooLarge",
    "Exhausted",
    "TimedOut",
    "Unknown",
  ]),
  code: Schema.optionalKey(Schema.String),
  message: Schema.String,
}) {}

/** The job's leader outlived a stop. The job is still `running`, and now belongs to the service. */
export class StopFailed extends Schema.TaggedError<StopFailed>()("StopFailed", {
  id: Schema.String,
  /** The pids that are still alive. */
  survivors: Schema.Array(Schema.Int),
  message: Schema.String,
}) {}

/** No job has this id or name, or it is no longer remembered. */
export class JobNotFound extends Schema.TaggedError<JobNotFound>()("JobNotFound", {
  id: Schema.String,
  message: Schema.String,
}) {}

/** The operation needs a running job. */
export class JobEnded extends Schema.TaggedError<JobEnded>()("JobEnded", {
  id: Schema.String,
  message: Schema.String,
}) {}

/** The request was understood and turned down; `reason` says by which rule. */
export class Refused extends Schema.TaggedError<Refused>()("Refused", {
  reason: Schema.Literals([
    "ServiceClosed",
    "CallerClosed",
    "KeyConflict",
    "NameTaken",
    "TooManyTerminals",
    "StillRunning",
    "StoppedBeforeStart",
    "NotRestartable",
    "InputClosed",
    "LineTooLong",
    "InputFull",
    "NotATerminal",
    "KeyNotEnabled",
    "MouseNotEnabled",
    "SignalFailed",
    "NotApproved",
    "LinkLost",
  ]),
  message: Schema.String,
}) {}

/** This machine or runtime lacks something that the request needs. The message names the cure. */
export class Unavailable extends Schema.TaggedError<Unavailable>()("Unavailable", {
  reason: Schema.Literals([
    "Pty",
    "Supervisor",
    "InputDetection",
    "PortDetection",
    "Pipeline",
    "MemoryLimit",
    "User",
    "Remote",
    "Plugin",
    "Session",
  ]),
  message: Schema.String,
}) {}

/** A job's output cannot be given whole. A stream fails with it, and reading a capped `Result.stdout` throws it. */
export class OutputLost extends Schema.TaggedError<OutputLost>()("OutputLost", {
  id: Schema.String,
  reason: Schema.Literals([
    "TooLate",
    "Redirected",
    "JobFailed",
    "CutOff",
    "LineTooLong",
    "NotText",
    "Truncated",
    "LinkLost",
  ]),
  message: Schema.String,
}) {}

/** Why a command did not start. */
export type StartError = InvalidOptions | SpawnError | Refused | Unavailable

/** Why a job could not be written to or signalled. */
export type ControlError = InvalidOptions | JobEnded | Refused

/** Why a command did not start, once its options have been found valid. */
export type LaunchError = SpawnError | Refused | Unavailable

/** Node prints each enumerable field of an uncaught error, and a job's whole output would bury the message. */
export const leaveUnprinted = <E extends Error>(field: keyof E, error: E): E =>
  Object.defineProperty(error, field, { enumerable: false })
