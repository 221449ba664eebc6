// What the plugin serves to other plugins. Importing this starts nothing.
import { Schema } from "effect"
import { JobInfo } from "effect-custody"

const optional = Schema.optionalKey

const Count = Schema.Int.check(Schema.isGreaterThanOrEqualTo(0))

/** With an `owner`, which is a session's id, only that session's terminals are found. */
const target = { id: Schema.String, owner: optional(Schema.String) }

const errors = {
  not_found: Schema.Struct({}),
  /** `tag` is that of the library's error, such as `"StopFailed"`. */
  failed: Schema.Struct({ tag: Schema.String }),
}

/**
 * The terminals of one project directory, for `ctx.rpc`. No method starts a command or sends input, since those need
 * a session's permission, and none changes what the model is shown or told.
 *
 * @example
 * ```ts
 * const custody = ctx.rpc(CustodyRpc)
 * const terminals = yield* custody.list({ owner: sessionID })
 * ```
 */
export const CustodyRpc = {
  id: "effect-custody",
  methods: {
    list: {
      input: Schema.Struct({ owner: optional(Schema.String) }),
      output: Schema.Array(Schema.Struct({ ...JobInfo.fields, ports: optional(Schema.Array(Schema.Int)) })),
    },
    read: {
      input: Schema.Struct({ ...target, cursor: optional(Count), maxBytes: optional(Count) }),
      output: Schema.Struct({
        text: Schema.String,
        cursor: Count,
        droppedBytes: Count,
        more: Schema.Boolean,
        ended: Schema.Boolean,
      }),
      errors,
    },
    wait: {
      input: Schema.Struct({
        ...target,
        text: optional(Schema.String),
        port: optional(Schema.Union([Count, Schema.Literal("any")])),
        cursor: optional(Count),
        timeoutMs: optional(Count),
      }),
      output: Schema.Struct({
        reason: Schema.Literals(["text", "port", "url", "quiet", "input", "ended", "timeout"]),
        output: Schema.String,
        cursor: Count,
        port: optional(Count),
        info: JobInfo,
      }),
      errors,
    },
    stop: { input: Schema.Struct(target), output: JobInfo, errors },
  },
  events: {
    changed: {
      schema: Schema.Struct({ change: Schema.Literals(["Started", "Detached", "Ended", "Removed"]), info: JobInfo }),
    },
  },
} as const
