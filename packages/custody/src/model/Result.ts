import { Predicate, Schema, SchemaGetter } from "../effect.ts"
import { displayed, guardResult, isGuarded, restored, shownOf, unguarded } from "./guarded.ts"
import { LeftoverAction } from "./options.ts"
import { Bytes } from "./reading.ts"

const optional = Schema.optionalKey

export const StopReason = Schema.Literals([
  "requested",
  "interrupted",
  "timeout",
  "idle",
  "limit",
  "shutdown",
  "input",
  "restart",
])

/** Why we ended a job. Later versions may add reasons. */
export type StopReason = typeof StopReason.Type

/** How a job ended. Why it ended is kept apart from what the system reported. */
export const Ending = Schema.Struct({
  status: Schema.Literals(["running", "exited", "signaled", "stopped", "failed"]),
  /** With `exited`. Adopted leftovers have none. */
  exitCode: optional(Schema.Int),
  /** With `signaled`: a signal that was not our stop. */
  signal: optional(Schema.String),
  /** With `stopped`. */
  stopReason: optional(StopReason),
  /** With `stopped`: what the system reported, which can differ from run to run. */
  raw: optional(Schema.Struct({ exitCode: optional(Schema.Int), signal: optional(Schema.String) })),
  /** With `failed`. `code` is an errno name. */
  error: optional(Schema.Struct({ reason: Schema.String, code: optional(Schema.String), message: Schema.String })),
})

/** How a job ended. */
export type Ending = typeof Ending.Type

const unknownExitCode = -1

/** How a job ended, as the rest of a sentence that starts with the job: "exited with code 3". */
export const describeEnding = ({ status, exitCode, signal, stopReason, error }: Ending): string =>
  ({
    running: "is running",
    exited: exitCode === undefined || exitCode === unknownExitCode ? "exited" : `exited with code ${exitCode}`,
    signaled: `was killed by ${signal}`,
    stopped: `was stopped (${stopReason})`,
    failed: `failed (${error?.message})`,
  })[status]

/** A job's state at one moment. It holds no secret. */
export const JobInfo = Schema.Struct({
  id: Schema.String,
  /** What started it. */
  kind: Schema.Literals(["shell", "terminal", "capture", "leftovers"]),
  name: optional(Schema.String),
  owner: optional(Schema.String),
  key: optional(Schema.String),
  command: Schema.String,
  cwd: Schema.String,
  pty: Schema.Boolean,
  /** Missing, like `engine`, until the process exists. */
  pid: optional(Schema.Int),
  engine: optional(Schema.String),
  /** Whether it is the service's, and no longer its caller's. */
  detached: Schema.Boolean,
  ...Ending.fields,
  /** Milliseconds since the epoch. */
  startedAt: Schema.Finite,
  /** How long it ran, or has run so far. */
  duration: Schema.DurationFromMillis,
  /** How much it has written, whatever was kept. */
  bytes: Schema.Int,
  /** The cursor after its last output. */
  cursor: Schema.Int,
  /** Missing if there is no output, or no log could be written. */
  logPath: optional(Schema.String),
  /** Errors that did not end the job. */
  diagnostics: Schema.Array(Schema.String),
})

/** A job's state at one moment. */
export type JobInfo = typeof JobInfo.Type

const processFields = { pid: Schema.Int, command: Schema.String }

const ResultFields = Schema.Struct({
  ...JobInfo.fields,
  /** Exact, secrets included. Reading it throws `OutputLost` if it passed `maxBuffer`. A terminal's output is all here. */
  stdout: Schema.String,
  stderr: Schema.String,
  /** For people and models: both streams, without escapes or redraws, cut to a head and a tail. */
  text: Schema.String,
  /** The size of the gap in `text`. */
  omittedBytes: Schema.Int,
  /** How much was past each stream's cap. */
  stdoutOmittedBytes: Schema.Int,
  stderrOmittedBytes: Schema.Int,
  /** How much the log did not keep. */
  droppedBytes: Schema.Int,
  /** How many secrets were masked. */
  redacted: Schema.Int,
  /** Whether some bytes were not valid in the encoding, and so became U+FFFD in the strings. */
  lossy: Schema.Boolean,
  /** Present with `encoding: "bytes"`, and whenever a stream is not valid UTF-8. */
  stdoutBytes: optional(Schema.Uint8ArrayFromBase64),
  stderrBytes: optional(Schema.Uint8ArrayFromBase64),
  /** The processes that outlived the leader and its linger. `jobId` is the job that adopted one. */
  leftovers: Schema.Array(
    Schema.Struct({
      ...processFields,
      action: LeftoverAction,
      jobId: optional(Schema.String),
    }),
  ),
  /** The streams that a leftover still had open, or was still at work on, when it was ended or supervision was lost. */
  cutOff: optional(Schema.Array(Schema.Literals(["stdout", "stderr"]))),
  /** Of a pipeline: how each stage ended, as the system reported it. */
  stages: optional(
    Schema.Array(Schema.Struct({ ...processFields, exitCode: optional(Schema.Int), signal: optional(Schema.String) })),
  ),
  /** Of the whole tree, orphans included, with the memory in bytes. Absent where it cannot be measured. */
  usage: optional(Schema.Struct({ cpu: Schema.DurationFromMillis, peakMemory: Schema.Finite })),
  /** The processes that could not be ended. */
  survivors: Schema.Array(Schema.Struct(processFields)),
})

type ResultFields = typeof ResultFields.Type

/** A job has ended by itself. Adopted leftovers have no leader whose code could count, so theirs is -1. */
export interface Exited extends ResultFields {
  readonly status: "exited"
  readonly exitCode: number
}

/** A signal has killed a job, and not as part of a stop. */
export interface Signaled extends ResultFields {
  readonly status: "signaled"
  readonly signal: string
}

/** This library has ended a job. */
export interface Stopped extends ResultFields {
  readonly status: "stopped"
  readonly stopReason: StopReason
}

/** A job never started, or its supervision or its output was lost. */
export interface Failed extends ResultFields {
  readonly status: "failed"
  readonly error: NonNullable<Ending["error"]>
}

/** All that is known of an ended job. Checking its `status` narrows it. */
export type Result = Exited | Signaled | Stopped | Failed

/** The lifecycle gives each ending the fields of its status, which a `JobInfo` does not say in its type. */
export const asResult = (fields: ResultFields): Result =>
  (fields.status === "exited" ? { exitCode: unknownExitCode, ...fields } : fields) as Result

const hasFields = Schema.is(ResultFields)

const isResult = (input: unknown): input is Result =>
  Predicate.isObject(input) && (isGuarded(input) || hasFields(input))

/** All that is known of an ended job. Its encoded form is plain JSON for display, in which secrets are masked. */
export const Result = ResultFields.pipe(
  Schema.decodeTo(Schema.declare(isResult, { expected: "a Result" }), {
    decode: SchemaGetter.transform((fields) => restored(asResult(fields))),
    encode: SchemaGetter.transform(displayed),
  }),
)

/** A link gives views of its frames, whereas a local result's bytes have a buffer of their own. */
const CopiedBytes = Bytes.pipe(
  Schema.decode({
    decode: SchemaGetter.transform((bytes) => new Uint8Array(bytes)),
    encode: SchemaGetter.passthrough(),
  }),
)

/**
 * A result as it crosses a link to the job's owner, with its data unmasked. Only the job's own process knows every
 * secret, so it also sends the streams as they are displayed, where that differs.
 */
export const ExactResult: Schema.Codec<Result, unknown> = Schema.Struct({
  ...ResultFields.fields,
  stdoutBytes: optional(CopiedBytes),
  stderrBytes: optional(CopiedBytes),
  shown: optional(Schema.Struct({ stdout: Schema.optional(Bytes), stderr: Schema.optional(Bytes) })),
}).pipe(
  Schema.decodeTo(Schema.declare(isResult), {
    decode: SchemaGetter.transform(({ shown, ...plain }) =>
      shown === undefined ? asResult(plain) : guardResult(asResult(plain), (stream) => shown[stream]),
    ),
    encode: SchemaGetter.transform((result) => {
      if (!isGuarded(result)) return result
      return { ...unguarded(result), shown: { stdout: shownOf(result, "stdout"), stderr: shownOf(result, "stderr") } }
    }),
  }),
)
