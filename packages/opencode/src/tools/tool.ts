// What the tools have in common.
import { Effect, identity, Schema, SchemaTransformation, type Scope } from "effect"
import type { Job } from "effect-custody"
import type { Custody } from "../Custody.ts"
import type { Call, HostError, ToolResult } from "../host.ts"
import { between } from "../options.ts"
import type { Gate } from "../permission/Gate.ts"
import { spellKey } from "../permission/spelling.ts"
import { ToolError } from "../ToolError.ts"

/** What a call works with. */
export interface ToolContext extends Custody {
  readonly gate: Gate
  readonly call: Call
}

/** The scope is the call's: it closes with success only if the call succeeds. */
export type Handler<Input> = (input: Input, context: ToolContext) => Effect.Effect<ToolResult, HostError, Scope.Scope>

export interface Definition<Input> {
  readonly name: string
  readonly description: string
  readonly input: Schema.Decoder<Input>
  readonly handle: Handler<Input>
}

export const define = <Input>(definition: Definition<Input>): Definition<Input> => definition

/** An optional field with a description for the model. */
export const field = <S extends Schema.Top>(schema: S, description: string): Schema.optionalKey<S["Rebuild"]> =>
  Schema.optionalKey(schema.annotate({ description }))

export const Milliseconds = between(0, 86_400_000)

export const Id = Schema.String.annotate({ description: "The terminal's id or name" })

/** Each key is given one spelling before anything else sees it, so that what is checked is what is sent. */
const Key = Schema.String.check(
  Schema.makeFilter(
    (key) => spellKey(key) !== undefined || "Expected a key such as Enter, Tab, Escape, Up, F1, q or Ctrl+C",
  ),
).pipe(Schema.decode(SchemaTransformation.transform({ decode: (key) => spellKey(key) ?? key, encode: identity })))

export const keys = field(
  Schema.Array(Key),
  "Keys to press after the text: Enter, Tab, Escape, Up, Down, Ctrl+C, Ctrl+D, …",
)

/** Another session's terminal is as unknown as one that never was. */
export const find = (id: string, { terminals, call }: ToolContext): Effect.Effect<Job, ToolError> =>
  Effect.mapError(
    terminals.get(id, { owner: call.sessionID }),
    () => new ToolError({ message: `This session has no terminal ${JSON.stringify(id)}. See terminal_list.` }),
  )

/** Shows the end of the job's output to the user, a few times a second, until the call ends. */
export const showProgress = (job: Job, call: Call): Effect.Effect<unknown, never, Scope.Scope> =>
  Effect.gen(function* () {
    for (let shown = 0; ; yield* Effect.sleep("200 millis")) {
      const { cursor } = yield* job.info
      if (cursor === shown) continue
      shown = cursor
      const { text } = yield* Effect.orDie(job.read({ cursor: Math.max(0, cursor - 4096), maxBytes: 4096 }))
      yield* call.progress({ terminal: job.id, output: text })
    }
  }).pipe(Effect.forkScoped)
