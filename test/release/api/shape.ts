// What a type means, as data. Two types that differ only in how they are spelt have the same shape.

/** A string is a primitive, a literal, a type parameter, or a type of another package that takes no arguments. */
export type Shape = string | Ref | Union | Generic | Members

/** An exported type, by its key in the surface. */
type Ref = { ref: string }

type Union = { union: Array<Shape> }

/** A generic type of another package, such as `Effect` or `ReadonlyArray`. */
type Generic = { of: string; args: Array<Shape> }

/** The name of an optional field ends in `?`. A call's parameters are fields, named by their positions. */
type Members = { fields: Record<string, Shape>; calls?: Array<{ takes: Members; gives: Shape }> }

/** The whole API, by keys such as `effect-custody type Job` and `command run`. */
export type Surface = Record<string, Shape>

const byText = (a, b) => (JSON.stringify(a) < JSON.stringify(b) ? -1 : 1)

export const unionOf = (shapes: Array<Shape>): Shape => {
  const distinct = new Map(shapes.flatMap(membersOf).map((shape) => [JSON.stringify(shape), shape]))
  const union = [...distinct.values()].sort(byText)
  return union.length === 1 ? union[0] : { union }
}

export const membersOf = (shape: Shape): Array<Shape> => shape.union ?? [shape]

export const fieldsOf = (entries: Array<[string, Shape]>): Members => ({
  fields: Object.fromEntries(entries.toSorted(([a], [b]) => (a < b ? -1 : 1))),
})

/** Puts a reference wherever an exported type's shape recurs, whole or as a part of a union. */
export const folded = (surface: Surface): Surface => {
  const named = Object.entries(surface)
    .filter(([key, shape]) => key.includes(" type ") && typeof shape !== "string" && !shape.of)
    .map(([key, shape]) => ({ key, texts: membersOf(shape).map((member) => JSON.stringify(member)) }))
    .sort((a, b) => b.texts.length - a.texts.length)

  const fold = (shape, size = Infinity) => {
    const rest = new Map(membersOf(shape).map((member) => [JSON.stringify(member), member]))
    const refs = named.flatMap(({ key, texts }) => {
      if (texts.length >= size || !texts.every((text) => rest.has(text))) return []
      for (const text of texts) rest.delete(text)
      return [{ ref: key }]
    })
    return unionOf([...refs, ...[...rest.values()].map(foldInside)])
  }
  const foldFields = ({ fields }) => ({ fields: mapValues(fields, (shape) => fold(shape)) })
  const foldInside = (shape) => {
    if (shape.of) return { of: shape.of, args: shape.args.map((arg) => fold(arg)) }
    if (!shape.fields) return shape
    const calls = shape.calls?.map(({ takes, gives }) => ({ takes: foldFields(takes), gives: fold(gives) }))
    return { ...foldFields(shape), ...(calls && { calls }) }
  }
  // A type's own entry may refer only to smaller ones, or it would be a reference to itself.
  return mapValues(surface, (shape) => fold(shape, membersOf(shape).length))
}

const mapValues = (record, change) =>
  Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value)]))

/** Much as TypeScript would write it. */
export const print = (shape: Shape, indent = ""): string => {
  if (typeof shape === "string") return shape
  if (shape.ref) return shape.ref.split(" ").at(-1)
  if (shape.union) {
    const members = shape.union.map((member) => (member.calls ? `(${print(member, indent)})` : print(member, indent)))
    return members.join(" | ").replace("false | true", "boolean")
  }
  if (shape.of) return `${shape.of}<${shape.args.map((arg) => print(arg, indent)).join(", ")}>`
  const printFields = ({ fields }, at) => Object.entries(fields).map(([name, field]) => `${name}: ${print(field, at)}`)
  const printCalls = (at) =>
    (shape.calls ?? []).map(({ takes, gives }) => `(${printFields(takes, at).join(", ")}) => ${print(gives, at)}`)
  if (shape.calls?.length === 1 && Object.keys(shape.fields).length === 0) return printCalls(indent)[0]
  const lines = [...printCalls(`${indent}  `), ...printFields(shape, `${indent}  `)]
  return lines.length === 0 ? "{}" : `{\n${lines.map((line) => `${indent}  ${line}\n`).join("")}${indent}}`
}
