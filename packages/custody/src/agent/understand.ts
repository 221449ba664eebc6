// Reads a model's input as it was meant, where it has the wrong type but only one meaning.
import { homedir } from "node:os"
import { type JsonSchema, Predicate, Record } from "../effect.ts"
import { attempt } from "../model/attempt.ts"

/** A schema that is a union stands for each of its members. */
const memberOf = (schema: JsonSchema.JsonSchema, ...types: ReadonlyArray<string>): JsonSchema.JsonSchema | undefined =>
  [schema, schema.anyOf ?? []]
    .flat()
    .map(Object)
    .find(({ type }) => types.includes(type))

/** A text that may itself be what is meant is taken for a list only if that holds nothing but texts. */
const fromText = (schema: JsonSchema.JsonSchema, text: string): unknown => {
  const mayBeText = memberOf(schema, "string") !== undefined
  const mayBeList = memberOf(schema, "array") !== undefined
  if (mayBeText && !mayBeList) return text
  const parsed: unknown = attempt(() => JSON.parse(text))
  if (mayBeText) return Array.isArray(parsed) && parsed.length > 0 && parsed.every(Predicate.isString) ? parsed : text
  if (mayBeList) return Array.isArray(parsed) ? parsed : [text]
  return parsed ?? text
}

const fieldOf = (schema: JsonSchema.JsonSchema, name: string, value: unknown): unknown => {
  const { properties, additionalProperties } = schema
  if (name === "workdir" && typeof value === "string" && properties !== undefined)
    return value.replace(/^~(?=$|[/\\])/, () => homedir())
  if (Predicate.isObject(properties) && Object.hasOwn(properties, name))
    return understand(Object(properties[name]), value)
  if (!Predicate.isObject(additionalProperties)) return value
  return typeof value === "boolean" ? String(value) : understand(additionalProperties, value)
}

/**
 * A field that is `null` is left out. A number, a list or an object may come as its JSON, a list of one as its item, a
 * text as a whole number, and the home folder as `~`.
 */
export const understand = (schema: JsonSchema.JsonSchema, given: unknown): unknown => {
  const value = typeof given === "string" ? fromText(schema, given) : given
  // Any other number may have lost digits, as 3.10 has.
  if (Number.isSafeInteger(value) && memberOf(schema, "string") !== undefined) return String(value)
  if (Array.isArray(value)) return value.map((item) => understand(Object(memberOf(schema, "array")?.items), item))
  const struct = memberOf(schema, "object")
  if (!Predicate.isObject(value) || struct === undefined) return value
  const present = struct.properties === undefined ? value : Record.filter(value, Predicate.isNotNullish)
  return Record.map(present, (field, name) => fieldOf(struct, name, field))
}
