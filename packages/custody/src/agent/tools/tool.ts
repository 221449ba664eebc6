// What the tools have in common.
import { Effect, identity, Schema, SchemaTransformation, type Scope } from "../../effect.ts"
import type { Job } from "../../Job.ts"
import type { JobInfo } from "../../model/Result.ts"
import { AgentSession, type Permission, ToolError, type ToolFailure, ToolProgress } from "../host.ts"
import { normalizeKey } from "../../model/keyNames.ts"
import type { Reply } from "../Reply.ts"
import { type HostTraits, ToolContext } from "../ToolContext.ts"

/** What a tool may use. The scope is the call's: it closes with success only if the call succeeds. */
export type ToolServices = AgentSession | Permission | ToolProgress | ToolContext | Scope.Scope

export interface Tool<Input> {
  readonly name: string
  readonly description: (host: HostTraits) => string
  /** True for a tool that neither starts a job, types into one nor stops one. */
  readonly onlyReads?: boolean
  readonly input: Schema.Decoder<Input>
  /** Corrects a mistake that models often make, before the input is decoded. */
  readonly normalizeInput?: (input: unknown) => unknown
  readonly handle: (input: Input) => Effect.Effect<Reply, ToolFailure, ToolServices>
}

/** Infers the type of `input` for `handle`. */
export const define = <Input>(tool: Tool<Input>): Tool<Input> => tool

/** An optional field with a description for the model. */
export const field = <S extends Schema.Top>(schema: S, description: string): Schema.optionalKey<S["Rebuild"]> =>
  Schema.optionalKey(schema.annotate({ description }))

/** A whole number in a range. */
export const between = (minimum: number, maximum: number): Schema.Int =>
  Schema.Int.check(Schema.isBetween({ minimum, maximum }))

export const Id = Schema.String

export const Name = Schema.String.check(Schema.isPattern(/^[\w.:-]{1,64}$/))

/** Gives the running `shell` commands that the session may control. A client may have given up on their calls. */
export const foregroundCommands: Effect.Effect<ReadonlyArray<Job>, never, AgentSession | ToolContext> = Effect.gen(
  function* () {
    const { controls } = yield* ToolContext
    const jobs = (yield* controls.waiting).flatMap(({ job, foreground }) => (foreground ? [job] : []))
    return yield* Effect.filter(jobs, (job) => Effect.flatMap(job.info, canAccess))
  },
)

/** Each key is given one spelling before anything else sees it, so that what is checked is what is sent. */
const Key = Schema.String.check(
  Schema.makeFilter(
    (key) => normalizeKey(key) !== undefined || "Expected a key such as Enter, Tab, Escape, Up, F1, q or Ctrl+C",
  ),
).pipe(Schema.decode(SchemaTransformation.transform({ decode: (key) => normalizeKey(key) ?? key, encode: identity })))

export const Keys = Schema.Array(Key)

/** The fields that say where a command runs, in a host whose rules do not judge each command alone. */
export const surroundings = {
  session: Schema.optionalKey(Name),
  env: Schema.optionalKey(
    Schema.Record(Schema.String, Schema.String).check(
      Schema.makeFilter(
        (env) =>
          Object.entries(env).every(([name, value]) => /^[A-Za-z_]\w*$/.test(name) && !value.includes("\0")) ||
          "Expected names such as NODE_ENV, and values without a NUL character",
      ),
    ),
  ),
}

/** Whether the session may see and control a job: its own, or a subagent's. */
export const canAccess = ({ owner }: JobInfo): Effect.Effect<boolean, never, AgentSession> =>
  AgentSession.use(({ id, oversees }) =>
    owner === undefined || owner === id || oversees === undefined ? Effect.succeed(owner === id) : oversees(owner),
  )

/** Fails if the call may leave no work running. */
export const mayOutlastCall: Effect.Effect<void, ToolError, AgentSession> = AgentSession.use(({ mustFinish }) =>
  mustFinish === true
    ? new ToolError({ message: "This call must finish its work before it returns. Use shell, in the foreground." })
    : Effect.void,
)

/** Finds a terminal by id or name. Another session's terminal gives the same error as one that does not exist. */
export const findTerminal = Effect.fnUntraced(function* (
  id: string,
): Effect.fn.Return<Job, ToolError, AgentSession | ToolContext> {
  const { terminals } = yield* ToolContext
  const session = yield* AgentSession
  const command = (yield* foregroundCommands).find((job) => job.id === id)
  if (command !== undefined) return command
  const named = terminals.snapshot().filter((info) => info.id === id || info.name === id)
  const reached = yield* Effect.filter(named, canAccess)
  const owner = reached.some(({ owner }) => owner === session.id) ? session.id : (reached.at(-1)?.owner ?? session.id)
  return yield* Effect.mapError(
    terminals.get(id, { owner }),
    () => new ToolError({ message: `This session has no terminal ${JSON.stringify(id)}. See terminal_list.` }),
  )
})

/** Shows the end of the job's output to the user, a few times a second, until the call ends. */
export const showProgress = (job: Job): Effect.Effect<unknown, never, ToolProgress | Scope.Scope> =>
  Effect.gen(function* () {
    const show = yield* ToolProgress
    for (let shown = 0; ; yield* Effect.sleep("200 millis")) {
      const { cursor } = yield* job.info
      if (cursor === shown) continue
      shown = cursor
      const { text } = yield* Effect.orDie(job.read({ cursor: Math.max(0, cursor - 4096), maxBytes: 4096 }))
      yield* show({ terminal: job.id, output: text })
    }
  }).pipe(Effect.forkScoped)
