// A struct for objects that people type into a file, in which the names of fields may be spelt in any case.
import { Effect, Predicate, Schema, SchemaGetter, SchemaIssue } from "../effect.ts"
import * as Is from "./validate.ts"

/** Two spellings of a field's name are the same if this makes them so. */
export const normalizeName = (name: string): string => name.toLowerCase().replace(/[\s_-]/g, "")

const letterPairs = (name: string): ReadonlyArray<string> =>
  Array.from({ length: name.length + 1 }, (_, index) => ` ${name} `.slice(index, index + 2))

/** Dice's coefficient on pairs of letters. */
const similarity = (a: string, b: string): number =>
  (2 * letterPairs(a).filter((pair) => letterPairs(b).includes(pair)).length) / (a.length + b.length + 2)

const noSuchField = (given: string, names: ReadonlyArray<string>): string => {
  const score = (name: string): number => similarity(normalizeName(name), normalizeName(given).slice(0, 40))
  const [nearest] = names.filter((name) => score(name) >= 0.5).sort((a, b) => score(b) - score(a))
  return `there is no such field${nearest ? ` (did you mean "${nearest}"?)` : ""}. The fields are ${names.join(", ")}`
}

const failAt = (key: string, message: string): Effect.Effect<never, SchemaIssue.Issue> =>
  Effect.fail(new SchemaIssue.Pointer([key], new SchemaIssue.InvalidValue({ message })))

type Entries = Readonly<Record<string, unknown>>

/** Drops the fields that are `undefined`, and gives the others their usual spelling before the struct decodes them. */
export const anyCaseStruct = <F extends Is.Fields>(fields: F): Schema.Decoder<Schema.Struct.Type<F>> => {
  const names = Object.keys(fields)
  const usualNames = new Map(names.map((name) => [normalizeName(name), name]))
  const respell = (given: Entries): Effect.Effect<Entries, SchemaIssue.Issue> => {
    const respelt: Record<string, unknown> = {}
    for (const [key, value] of Object.entries(given)) {
      if (value === undefined) continue
      const name = Object.hasOwn(fields, key) ? key : usualNames.get(normalizeName(key))
      if (name === undefined) return failAt(key, noSuchField(key, names))
      if (name in respelt) return failAt(key, `"${name}" is given twice, so remove one`)
      respelt[name] = value
    }
    return Effect.succeed(respelt)
  }
  const getters = { decode: SchemaGetter.transformEffect(respell), encode: SchemaGetter.passthrough<Entries>() }
  return Is.expecting<Entries>(`an object with the fields ${names.join(", ")}`, Predicate.isObject).pipe(
    Schema.decodeTo(Schema.Struct<Is.Fields>(fields), getters),
  ) as Schema.Decoder<Schema.Struct.Type<F>>
}
