// Whether one surface only grows from another. Assignability cannot tell: it refuses a new error reason, and does not
// miss an option that was removed.
import { membersOf, print, type Shape, type Surface } from "./shape.ts"

/** Which way a value goes: `in` from the user, or `out` to the user. */
type Flow = "in" | "out"

const flipped = (flow: Flow): Flow => (flow === "in" ? "out" : "in")

const written =
  /^(command|tool) | type (\w*(Options|Defaults|Filter|Script|Policy)|Command|Scenario|ScriptValue|Secret|SignalResponse|TerminalSize)$/

const flowOf = (key: string): Flow => (written.test(key) ? "in" : "out")

const primitiveOf = (shape: Shape): string | undefined => {
  if (typeof shape !== "string") return undefined
  if (/^["`]|^NodeJS\.Signals$/.test(shape)) return "string"
  return /^-?\d|^integer$/.test(shape) ? "number" : undefined
}

const tagOf = ({ fields = {} }: Shape) => [fields._tag, fields.type, fields.key].find(primitiveOf)

/** Readers must expect one more of a list of literals, and one more of a list of errors, frames or services. */
const listOf = (shape: Shape) => primitiveOf(shape) ?? (tagOf(shape) && "tagged")

const kindOf = (shape: Shape) => (typeof shape === "string" ? shape : (shape.of ?? tagOf(shape) ?? "members"))

const brief = (shape: Shape): string => tagOf(shape) ?? print(shape).replace(/\s+/g, " ").slice(0, 60)

const expand = (surface: Surface, shape: Shape): Array<Shape> =>
  membersOf(shape).flatMap((member) => {
    if (member.ref) return expand(surface, surface[member.ref])
    return member === "never" ? [] : [member]
  })

const fewest = (lists: Array<Array<string>>) => lists.toSorted((a, b) => a.length - b.length)[0]

const byName = ({ fields }) =>
  new Map(
    Object.entries(fields).map(([key, shape]) => [key.replace(/\?$/, ""), { shape, optional: key.endsWith("?") }]),
  )

/** Each promise of `released` that `current` does not keep, as a sentence. */
export const breaksOf = (released: Surface, current: Surface): Array<string> => {
  const open = new Set<string>()

  const compare = (old: Shape, now: Shape, flow: Flow, path: string): Array<string> => {
    if (flow === "in" ? now === "unknown" : old === "unknown" || old === "void") return []
    const pair = JSON.stringify([old, now, flow])
    if (open.has(pair)) return []
    open.add(pair)
    const breaks = compareUnions(old, now, flow, path)
    open.delete(pair)
    return breaks
  }

  const compareUnions = (old: Shape, now: Shape, flow: Flow, path: string): Array<string> => {
    // An exported type is judged under its own name. So a `Result` may gain a field, though an error's maker takes one.
    const isJudged = ({ ref }, other) =>
      ref && (flow === "in" || flowOf(ref) === "out") && membersOf(other).some((member) => member.ref === ref)
    const [olds, nows] = [expand(released, old), expand(current, now)]
    const owed = expand(released, { union: membersOf(old).filter((member) => !isJudged(member, now)) })
    const offered = expand(current, { union: membersOf(now).filter((member) => !isJudged(member, old)) })
    const attempts = (members, attempt) => members.map(attempt).filter((breaks) => breaks !== undefined)

    const lost = owed.flatMap((was) => {
      if (flow === "out" ? was === "undefined" : nows.includes(primitiveOf(was))) return []
      return fewest(attempts(nows, (is) => compareMembers(was, is, flow, path))) ?? [`${path} has lost ${brief(was)}`]
    })
    if (flow === "in") return lost
    const unforeseen = offered.flatMap((is) => {
      if (olds.includes(primitiveOf(is)) || (listOf(is) && olds.some((was) => listOf(was) === listOf(is)))) return []
      return fewest(attempts(olds, (was) => compareMembers(was, is, flow, path))) ?? [`${path} may now be ${brief(is)}`]
    })
    return [...lost, ...unforeseen]
  }

  /** Gives `undefined` if the two are not of one kind. */
  const compareMembers = (old: Shape, now: Shape, flow: Flow, path: string): Array<string> | undefined => {
    if (kindOf(old) !== kindOf(now)) return undefined
    if (typeof old === "string") return []
    if (old.of) return compareArguments(old, now, flow, path)
    const calls = (old.calls ?? []).flatMap(
      ({ takes, gives }) =>
        fewest(
          (now.calls ?? []).map((call) => [
            ...compareFields(takes, call.takes, flipped(flow), `${path}(…)`),
            ...compare(gives, call.gives, flow, `${path}()`),
          ]),
        ) ?? [`${path} can no longer be called`],
    )
    return [...compareFields(old, now, flow, path), ...calls]
  }

  const compareArguments = (old, now, flow: Flow, path: string): Array<string> => {
    if (old.args.length !== now.args.length) return [`${path} has another length`]
    return old.args.flatMap((arg, index) => {
      const isNeeds = flow === "out" && index === 2 && ["Effect", "Stream", "Layer"].includes(old.of)
      if (!isNeeds) return compare(arg, now.args[index], flow, `${path}<${index}>`)
      const provided = expand(released, arg).map(brief)
      const needed = expand(current, now.args[index]).map(brief)
      return needed.filter((service) => !provided.includes(service)).map((service) => `${path} now needs ${service}`)
    })
  }

  const compareFields = (old, now, flow: Flow, path: string): Array<string> => {
    const [olds, nows] = [byName(old), byName(now)]
    const changed = [...olds].flatMap(([name, was]) => {
      const [is, at] = [nows.get(name), `${path}.${name}`]
      if (is === undefined) return [`${at} is gone`]
      if (flow === "in" && was.optional && !is.optional) return [`${at} is now required`]
      if (flow === "out" && !was.optional && is.optional) return [`${at} may now be missing`]
      return compare(was.shape, is.shape, /CustodyRpc\.methods\.\w+\.input\.(Type|Encoded)$/.test(at) ? "in" : flow, at)
    })
    const demanded = [...nows].filter(([name, { optional }]) => flow === "in" && !optional && !olds.has(name))
    return [...changed, ...demanded.map(([name]) => `${path}.${name} is new and required`)]
  }

  const breaks = Object.entries(released).flatMap(([key, shape]) =>
    key in current ? compare(shape, current[key], flowOf(key), key) : [`${key} is gone`],
  )
  return [...new Set(breaks)]
}
