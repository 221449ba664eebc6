// Describes a tool's input to a model, and decodes what the model sends.
import { Effect, Function, identity, type JsonSchema, Predicate, Schema, Struct } from "../effect.ts"
import { ToolError } from "./host.ts"
import type { Tool } from "./tools/tool.ts"
import type { AgentSettings } from "./ToolContext.ts"

/**
 * The result is a plain object at the top, since some providers refuse anything else there. It forbids no field at any
 * depth, because a host may drop the fields that a schema forbids, before the tool could understand or refuse them. A
 * bound that only says that an integer is safe is left out too.
 */
export const jsonSchemaOf = (input: Schema.Top): JsonSchema.JsonSchema =>
  JSON.parse(JSON.stringify(Schema.toJsonSchemaDocument(input).schema), (key, value) =>
    key === "additionalProperties" || value === Number.MAX_SAFE_INTEGER ? undefined : value,
  )

const cachedJsonSchemaOf = Function.memoize(jsonSchemaOf)

/** The JSON Schema that a model is given for a tool. It has the field `ask` only where the user can answer. */
export const parametersOf = (
  { input }: Tool<unknown>,
  { asks }: Pick<AgentSettings, "asks">,
): JsonSchema.JsonSchema => {
  const whole = jsonSchemaOf(input)
  return asks ? whole : { ...whole, properties: Struct.omit(Object(whole.properties), ["ask"]) }
}

/** These fields are ignored: a client adds them for its own use, or a model explains its call in them. */
const harmless = /^(?:_.*|wait_for_previous|description|explanation|justification)$/

/** Gives a sentence for each field of the value, at any depth, that its JSON Schema does not have. */
export const unknownFields = (schema: JsonSchema.JsonSchema, value: unknown, path: string = ""): Array<string> => {
  const { items, properties } = schema
  if (Array.isArray(value))
    return value.flatMap((item, index) => unknownFields(Object(items), item, `${path}${index}.`))
  if (!Predicate.isObject(value) || !Predicate.isObject(properties)) return []
  return Object.entries(value).flatMap(([name, field]) => {
    if (Object.hasOwn(properties, name)) return unknownFields(Object(properties[name]), field, `${path}${name}.`)
    if (Predicate.isNullish(field) || harmless.test(name)) return []
    return [`Unknown field ${JSON.stringify(path + name)}. Use: ${Object.keys(properties).join(", ")}.`]
  })
}

export const invalidArguments = (tool: string, issues: ReadonlyArray<string>): ToolError => {
  const listed = issues.join("\n").slice(0, 2000).toWellFormed()
  return new ToolError({ message: `Invalid arguments for ${tool}. Mend them, and call it again.\n${listed}` })
}

/** An unknown field is refused, since the call would otherwise do something else than the model has asked for. */
export const decodeInput = <Input>(tool: Tool<Input>, given: unknown): Effect.Effect<Input, ToolError> => {
  const { name, input, normalizeInput = identity } = tool
  const normalized = normalizeInput(given ?? {})
  const unknown = unknownFields(cachedJsonSchemaOf(input), normalized)
  if (unknown.length > 0) return Effect.fail(invalidArguments(name, unknown))
  return Effect.mapError(Schema.decodeUnknownEffect(input)(normalized, { errors: "all" }), ({ message }) =>
    invalidArguments(name, [message]),
  )
}
