import { Schema } from "../effect.ts"
import { LeftoverAction, StopOrder } from "./options.ts"
import { JobInfo } from "./Result.ts"
import { SessionPlan } from "./session.ts"
import { Spec } from "./Spec.ts"
import { Ready } from "./waiting.ts"

const optional = Schema.optional

/** `Infinity` is never. */
export const Millis = Schema.Number.check(Schema.isGreaterThanOrEqualTo(0))

/** The arguments inside the wraps that a host has put around a command, and the ids of those that changed them. */
const Inside = Schema.Struct({ argv: Schema.Array(Schema.String), wraps: Schema.Array(Schema.String) })

export const Launch = Schema.Struct({
  argv: Schema.Array(Schema.String),
  cwd: Schema.String,
  env: Schema.Record(Schema.String, Schema.String),
  inside: optional(Inside),
})

/** What a job's first process was started with. */
export type Launch = typeof Launch.Type

export const Plan = Schema.Struct({
  kind: JobInfo.fields.kind,
  name: optional(Schema.String),
  owner: optional(Schema.String),
  key: optional(Schema.String),
  /** The command as people see it, with its secrets masked. */
  command: Schema.String,
  /** The same for each stage of a pipeline. */
  stages: optional(Schema.Array(Schema.String)),
  /** What two starts with one key must agree on. */
  identity: optional(Schema.String),
  spec: Spec,
  inside: optional(Inside),
  session: optional(SessionPlan),
  /** The job is stopped unless these conditions come to hold. */
  ready: optional(Ready),
  stopOrder: optional(StopOrder),
  timeout: optional(Millis),
  idleTimeout: optional(Millis),
  linger: Millis,
  /** What becomes of leftovers. Without it, `Callbacks.leftovers` decides, or else they are stopped. */
  leftovers: optional(Schema.Union([Schema.Literal("auto"), LeftoverAction])),
  secrets: Schema.Array(Schema.String),
  /** The output's encoding, unless that is UTF-8. */
  transcode: optional(Schema.String),
  /** Whether the result has the output as bytes too. */
  withBytes: optional(Schema.Boolean),
  /** The cap on each stream of the result, in place of the layer's. */
  maxBuffer: optional(Schema.Int),
  /**
   * Where the log is: in memory, in memory until it spills to a file that goes with the layer, or in a file that is
   * kept. The caller may discard one that is temporary.
   */
  log: Schema.Literals(["memory", "spill", "kept", "temporary"]),
  /** Whether the caller takes the result's stdout as its data, so that nothing needs all of it for display. */
  needsStdout: optional(Schema.Boolean),
  /** Whether the caller will read stdout as a stream, which must then be kept for it from the first byte. */
  streamed: optional(Schema.Boolean),
  /** Whether the caller gets a `Job`, which it may use after its scope has closed. */
  givesJob: optional(Schema.Boolean),
  /**
   * For the spawners, whose callers read the descriptors themselves. Such output is neither logged nor masked, and
   * leftovers live until the caller's scope closes.
   */
  raw: Schema.optionalKey(
    Schema.Struct({
      /** Whether output is read only for `linger` after the leader's exit, and not until its last writer has gone. */
      endsAfterLinger: Schema.Boolean,
      /** Whether an exit code other than 0 stops the rest of the tree. */
      stopOnFailure: Schema.Boolean,
      /** The kernel pipe to a pipeline's next stage, as `/proc` names it. */
      pipeToNext: optional(Schema.String),
    }),
  ),
})

/** All that is decided about a job before it starts. */
export type Plan = typeof Plan.Type
