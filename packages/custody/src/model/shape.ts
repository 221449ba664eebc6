// Schemas for values that people have typed. No message repeats a value, which might be a secret.
import { Effect, Predicate, Result, Schema, SchemaAST, SchemaIssue, SchemaParser } from "effect"

const issue = (message: string): SchemaIssue.Issue => new SchemaIssue.InvalidValue({ message })
const failAt = (key: string, cause: SchemaIssue.Issue) => Effect.fail(new SchemaIssue.Pointer([key], cause))

const expected = (what: string, input: unknown): SchemaIssue.Issue => {
  const kind = Predicate.isNullish(input) ? String(input) : Array.isArray(input) ? "list" : typeof input
  const article = Predicate.isNullish(input) ? "" : kind === "object" ? "an " : "a "
  return issue(`expected ${what}${what.includes(kind) ? "" : `, but found ${article}${kind}`}`)
}

/** Like `Schema.declare`, but its error also says what kind of value was found. */
export const value = <A>(what: string, test: (input: unknown) => input is A): Schema.Codec<A> => {
  const decode = (input: unknown) => (test(input) ? Effect.succeed(input) : Effect.fail(expected(what, input)))
  return Schema.declareConstructor<A>()([], () => decode)
}

/** A field that may be left out. Its type allows `undefined`, which `struct` skips, so it needs no union to decode. */
export const optional = <A>(field: Schema.Decoder<A>) => Schema.optionalKey<Schema.Decoder<A | undefined>>(field)

/** A list that is too long is refused before any of its entries is read. */
export const list = <A>(what: string, item: Schema.Decoder<A>, most: number): Schema.Decoder<ReadonlyArray<A>> =>
  value(`a list of ${what}`, Array.isArray)
    .check(Schema.makeFilter(({ length: n }) => n <= most || `it has ${n} entries, and at most ${most} are allowed`))
    .pipe(Schema.decodeTo(Schema.Array(item)))

type Decoded<A> = Result.Result<A, SchemaIssue.Issue>
/** Finds, for a key as it was typed, the name to keep its value under and the function that decodes that value. */
type Lookup = (key: string) => Decoded<readonly [name: string, decode: (input: unknown) => Decoded<unknown>]>

/** An object with more names is refused before any of them is read. */
const mostNames = 50_000

/** Unlike `Schema.Struct`, this reads entries in the order typed, and an error's path has each key as it was typed. */
const object = <A>(what: string, lookup: Lookup, required: ReadonlyArray<string> = []): Schema.Decoder<A> =>
  Schema.declareConstructor<A, unknown>()([], () => (input) => {
    if (!Predicate.isObject(input)) return Effect.fail(expected(what, input))
    const decoded = new Map<string, unknown>()
    const keys = Object.keys(input)
    if (keys.length > mostNames) return Effect.fail(issue(`it has more than ${mostNames} entries`))
    for (const key of keys.filter((key) => input[key] !== undefined)) {
      const found = lookup(key)
      if (Result.isFailure(found)) return failAt(key, found.failure)
      const [name, decode] = found.success
      if (decoded.has(name)) return failAt(key, issue(`"${name}" is given twice, so remove one`))
      const entry = decode(input[key])
      if (Result.isFailure(entry)) return failAt(key, entry.failure)
      decoded.set(name, entry.success)
    }
    const missing = required.find((name) => !decoded.has(name))
    if (missing !== undefined) return failAt(missing, issue("it is missing, and must be given"))
    return Effect.succeed(Object.fromEntries(decoded) as A)
  })

/** An object whose names are data, and so keep their case. */
export const dictionary = <A>(name: Schema.Decoder<string>, item: Schema.Decoder<A>) => {
  const [decodeName, decodeItem] = [SchemaParser.decodeUnknownResult(name), SchemaParser.decodeUnknownResult(item)]
  const lookup: Lookup = (key) => Result.map(decodeName(key), () => [key, decodeItem])
  return object<Readonly<Record<string, A>>>("an object of names and values", lookup)
}

/** Two spellings of a field's name are the same if this makes them so. */
const folded = (name: string): string => name.toLowerCase().replace(/[\s_-]/g, "")

const pairsOf = (name: string): ReadonlyArray<string> =>
  Array.from({ length: name.length + 1 }, (_, index) => ` ${name} `.slice(index, index + 2))

/** Dice's coefficient on pairs of letters. */
const likeness = (a: string, b: string): number =>
  (2 * pairsOf(a).filter((pair) => pairsOf(b).includes(pair)).length) / (a.length + b.length + 2)

const noSuchField = (given: string, names: ReadonlyArray<string>): string => {
  const score = (name: string): number => likeness(folded(name), folded(given).slice(0, 40))
  const [nearest] = names.filter((name) => score(name) >= 0.5).sort((a, b) => score(b) - score(a))
  return `there is no such field${nearest ? ` (did you mean "${nearest}"?)` : ""}. The fields are ${names.join(", ")}`
}

/** A struct that takes the names of its fields in any case, and suggests the nearest for one that it does not know. */
export const struct = <F extends Readonly<Record<string, Schema.Decoder<unknown>>>>(fields: F) => {
  const [names, entries] = [Object.keys(fields), Object.entries(fields)]
  const decoders = entries.map(([name, field]) => [name, SchemaParser.decodeUnknownResult(field)] as const)
  const known = new Map(decoders.map((decoder) => [folded(decoder[0]), Result.succeed(decoder)]))
  const lookup: Lookup = (key) => known.get(folded(key)) ?? Result.fail(issue(noSuchField(key, names)))
  const required = entries.filter(([, field]) => !SchemaAST.isOptional(field.ast)).map(([name]) => name)
  return object<Schema.Struct.Type<F>>(`an object with the fields ${names.join(", ")}`, lookup, required)
}
