// Reads values that people have typed. Unlike a Schema it takes field names in any case, and suggests the right one.
// No message repeats a value, which might be a secret.
import { Predicate } from "effect"

export type Path = ReadonlyArray<string | number>

/** Thrown by a reader, and caught where reading began. */
export class Misfit extends Error {
  readonly path: Path

  constructor(path: Path, problem: string) {
    super(problem)
    this.path = path
  }
}

export type Reader<A> = (input: unknown, path: Path) => A

const kindOf = (input: unknown): string => {
  if (input === null || input === undefined) return String(input)
  return Array.isArray(input) ? "a list" : typeof input === "object" ? "an object" : `a ${typeof input}`
}

const expected = (path: Path, what: string, input: unknown): Misfit => {
  const sameKind = what.includes(kindOf(input).replace(/^an? /, ""))
  return new Misfit(path, `expected ${what}${sameKind ? "" : `, but found ${kindOf(input)}`}`)
}

export const value =
  <A>(what: string, test: (input: unknown) => input is A): Reader<A> =>
  (input, path) => {
    if (!test(input)) throw expected(path, what, input)
    return input
  }

export const wholeNumber = (least: number, most: number): Reader<number> =>
  value(
    `a whole number from ${least} to ${most}`,
    (input): input is number => Number.isInteger(input) && Number(input) >= least && Number(input) <= most,
  )

/** Adds a rule: a function that gives the complaint, if there is one. */
export const checked =
  <A>(read: Reader<A>, complaint: (value: A) => string | false | undefined): Reader<A> =>
  (input, path) => {
    const result = read(input, path)
    const problem = complaint(result)
    if (problem) throw new Misfit(path, problem)
    return result
  }

export const list =
  <A>(what: string, item: Reader<A>, most: number): Reader<ReadonlyArray<A>> =>
  (input, path) => {
    if (!Array.isArray(input)) throw expected(path, `a list of ${what}`, input)
    if (input.length > most) throw new Misfit(path, `it has ${input.length} entries, and at most ${most} are allowed`)
    return Array.from(input, (entry, index) => item(entry, [...path, index]))
  }

const entriesOf = (input: unknown, path: Path, what: string): ReadonlyArray<readonly [string, unknown]> => {
  if (!Predicate.isObject(input)) throw expected(path, what, input)
  return Object.entries(input).filter(([, entry]) => entry !== undefined)
}

/** An object whose names are data, and so keep their case. */
export const dictionary =
  <A>(what: string, name: Reader<string>, item: Reader<A>): Reader<Readonly<Record<string, A>>> =>
  (input, path) =>
    Object.fromEntries(
      entriesOf(input, path, what).map(([key, entry]) => [name(key, [...path, key]), item(entry, [...path, key])]),
    )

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

export const fields = <A extends object>(
  readers: { readonly [Name in keyof A]-?: Reader<Exclude<A[Name], undefined>> },
  required: ReadonlyArray<keyof A & string> = [],
): Reader<A> => {
  const names = Object.keys(readers)
  const known = new Map(Object.entries<Reader<unknown>>(readers).map((field) => [folded(field[0]), field]))
  const what = `an object with the fields ${names.join(", ")}`
  return (input, path) => {
    const result: Record<string, unknown> = {}
    for (const [key, entry] of entriesOf(input, path, what)) {
      const [name, read] = known.get(folded(key)) ?? []
      if (name === undefined || read === undefined) throw new Misfit([...path, key], noSuchField(key, names))
      if (name in result) throw new Misfit([...path, key], `"${name}" is given twice, so remove one`)
      result[name] = read(entry, [...path, key])
    }
    const missing = required.find((name) => !(name in result))
    if (missing !== undefined) throw new Misfit([...path, missing], "it is missing, and must be given")
    return result as A
  }
}
