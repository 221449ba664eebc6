// A tool's input, as a model is told of it and as it sends it.
import { Effect, identity, type JsonSchema, Schema, Struct } from "effect"
import { ToolError } from "./ToolError.ts"
import type { Tool } from "./tools/tool.ts"
import type { Settings } from "./ToolContext.ts"

/** It is a plain object at the top, since some providers refuse anything else there. */
export const jsonSchemaOf = <Input>(
  { input, mend }: Tool<Input>,
  { asks }: Pick<Settings, "asks">,
): JsonSchema.JsonSchema => {
  const whole = Schema.toJsonSchemaDocument(input, { onExcessProperty: "error" }).schema
  const schema: JsonSchema.JsonSchema = asks
    ? whole
    : { ...whole, properties: Struct.omit(Object(whole.properties), ["ask"]) }
  // A host may drop the fields that a schema forbids, before the tool could mend them.
  return mend === undefined ? schema : Struct.omit(schema, ["additionalProperties"])
}

/** Unknown fields are left out. The error says what to mend. */
export const decodeInput = <Input>(
  { name, input, mend = identity }: Tool<Input>,
  given: unknown,
): Effect.Effect<Input, ToolError> =>
  Effect.mapError(Schema.decodeUnknownEffect(input)(mend(given ?? {}), { errors: "all" }), ({ message }) => {
    const issues = message.slice(0, 2000).toWellFormed()
    return new ToolError({ message: `Invalid arguments for ${name}. Mend them, and call it again.\n${issues}` })
  })
