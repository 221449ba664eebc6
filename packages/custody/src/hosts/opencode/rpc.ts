// What the plugin serves to other plugins and to the host's clients. Importing this starts nothing.
import { Schema } from "../../effect.ts"
import { JobInfo } from "../../model/Result.ts"
import { JobEvent } from "../../model/listing.ts"

const optional = Schema.optionalKey

const Count = Schema.Int.check(Schema.isGreaterThanOrEqualTo(0))

/** With an `owner`, which is a session's id, only that session's terminals are found. */
const target = { id: Schema.String, owner: optional(Schema.String) }

const errors = {
  not_found: Schema.Struct({}),
  /** `tag` is that of the library's error, such as `"StopFailed"`. */
  failed: Schema.Struct({ tag: Schema.String }),
}

const ports = optional(Schema.Array(Schema.Int))

const size = { cols: Schema.Int, rows: Schema.Int }

/** A method that acts for the user names the session too, so that a terminal's name cannot lead to another's. */
const owned = { id: Schema.String, owner: Schema.String }

const nothing = Schema.Struct({})

/**
 * The terminals of one project directory, for `ctx.rpc`. No method starts a command. `type`, `answer`, `resize` and
 * `background` act as the user, so no permission rule applies to them: never call them with what a model chose.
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
      output: Schema.Array(Schema.Struct({ ...JobInfo.fields, ports })),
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
    get: { input: Schema.Struct(target), output: JobInfo, errors },
    overview: {
      input: Schema.Struct({ owners: Schema.Array(Schema.String) }),
      output: Schema.Struct({
        /** The terminals of these owners, and the `shell` commands that they are running in the foreground. */
        jobs: Schema.Array(
          Schema.Struct({
            ...JobInfo.fields,
            ports,
            memory: optional(Schema.Finite),
            foreground: Schema.Boolean,
            /** Whether a call is waiting on it. */
            awaited: Schema.Boolean,
          }),
        ),
        /** The open requests of every session, since the user should hear of one that is out of sight. */
        requests: Schema.Array(Schema.Struct({ info: JobInfo, message: Schema.String })),
      }),
    },
    tail: {
      input: Schema.Struct({ ...target, lines: Count }),
      output: Schema.Struct({ text: Schema.String }),
      errors,
    },
    screen: {
      input: Schema.Struct({ ...target, after: optional(Count) }),
      output: Schema.Struct({ ...size, ansi: Schema.String, cursor: Count, ended: Schema.Boolean }),
      errors,
    },
    resize: { input: Schema.Struct({ ...owned, ...size }), output: nothing, errors },
    type: { input: Schema.Struct({ ...owned, data: Schema.Uint8ArrayFromBase64 }), output: nothing, errors },
    answer: {
      input: Schema.Struct({
        ...owned,
        answer: Schema.Union([
          Schema.Struct({ line: Schema.String, secret: Schema.Boolean }),
          Schema.Literals(["done", "declined"]),
        ]),
      }),
      output: nothing,
      errors,
    },
    background: { input: Schema.Struct({ owner: Schema.String }), output: Schema.Struct({ moved: Count }) },
  },
  events: {
    changed: { schema: Schema.Struct({ change: JobEvent.fields._tag, info: JobInfo }) },
    /**
     * A call has begun or ceased to wait on a job, or a request has opened or closed. Call `overview` for the new
     * state.
     */
    waiting: { schema: nothing },
  },
} as const
