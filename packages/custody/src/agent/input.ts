// Describes a tool's input to a model, and decodes what the model sends.
import { Effect, Function, identity, type JsonSchema, Predicate, Schema } from "../effect.ts"
import { ToolError } from "./host.ts"
import type { Tool } from "./tools/tool.ts"
import type { HostTraits } from "./ToolContext.ts"
import { understand } from "./understand.ts"

/** Every word of a definition is sent with every request, and the error for a value out of bounds names them anyway. */
const bounds = /^(?:minimum|maximum|pattern|(?:min|max)(?:Length|Items))$/

/**
 * The result is a plain object at the top, since some providers refuse anything else there. It forbids no field at any
 * depth, because a host may drop the fields that a schema forbids, before the tool could understand or refuse them. A
 * bound that only says that an integer is safe is left out too.
 */
export const jsonSchemaOf = (input: Schema.Top): JsonSchema.JsonSchema =>
  JSON.parse(JSON.stringify(Schema.toJsonSchemaDocument(input).schema), (key, value) =>
    (key === "additionalProperties" && !Predicate.isObject(value)) || value === Number.MAX_SAFE_INTEGER
      ? undefined
      : value,
  )

const cachedJsonSchemaOf = Function.memoize(jsonSchemaOf)

export interface Definition {
  readonly name: string
  readonly description: string
  readonly parameters: JsonSchema.JsonSchema
}

/** What a model is told of a tool. It has the field `ask` only where the user can answer. */
export const definitionOf = ({ name, description, input }: Tool<unknown>, host: HostTraits): Definition => ({
  name,
  description: description(host),
  parameters: JSON.parse(JSON.stringify(cachedJsonSchemaOf(input)), (key, value) =>
    bounds.test(key) || (key === "ask" && !host.asks) ? undefined : value,
  ),
})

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
    if (harmless.test(name)) return []
    return [`Unknown field ${JSON.stringify(path + name)}. Use: ${Object.keys(properties).join(", ")}.`]
  })
}

export const invalidArguments = (tool: string, issues: ReadonlyArray<string>): ToolError => {
  const listed = issues.join("\n").slice(0, 2000).toWellFormed()
  return new ToolError({ message: `Invalid arguments for ${tool}. Mend them, and call it again.\n${listed}` })
}

/** Corrects the mistakes whose meaning is clear. A field that has been moved is understood only in its new place. */
export const mendInput = <Input>({ input, normalizeInput = identity }: Tool<Input>, given: unknown): unknown => {
  const schema = cachedJsonSchemaOf(input)
  return understand(schema, normalizeInput(understand(schema, given ?? {})))
}

/** An unknown field is refused, since the call would otherwise do something else than the model has asked for. */
export const decodeInput = <Input>(tool: Tool<Input>, given: unknown): Effect.Effect<Input, ToolError> => {
  const { name, input } = tool
  const normalized = mendInput(tool, given)
  const unknown = unknownFields(cachedJsonSchemaOf(input), normalized)
  if (unknown.length > 0) return Effect.fail(invalidArguments(name, unknown))
  return Effect.mapError(Schema.decodeUnknownEffect(input)(normalized, { errors: "all" }), ({ message }) =>
    invalidArguments(name, [message]),
  )
}
