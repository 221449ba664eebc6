// Reads a scenario from text, and adds the line and column to what is wrong with it.
import type { Node } from "jsonc-parser"
import { Effect } from "effect"
import { InvalidOptions } from "../../model/errors.ts"
import { parseJsonc } from "./jsonc.ts"
import { placeIn } from "./lines.ts"
import { ceilings } from "../../model/Capture.ts"
import { invalidAt, type Path, readScenario, type Scenario } from "../../model/Scenario.ts"

const childrenOf = (node: Node): ReadonlyArray<readonly [string | number, Node]> =>
  (node.children ?? []).map((child, index) => {
    const [name, value = child] = node.type === "object" ? (child.children ?? []) : []
    return [name === undefined ? index : String(name.value), value]
  })

/** JSON lets the last of two equal names win, without a word. */
const repeatedName = (node: Node, path: Path): readonly [Path, Node] | undefined => {
  const children = new Map<string | number, Node>()
  for (const [name, child] of childrenOf(node)) {
    if (children.has(name)) return [[...path, name], child]
    children.set(name, child)
  }
  for (const [name, child] of children) {
    const found = repeatedName(child, [...path, name])
    if (found !== undefined) return found
  }
  return undefined
}

/** As far as the path leads. */
const nodeAt = (node: Node, [first, ...rest]: Path): Node => {
  const [, child] = childrenOf(node).find(([name]) => name === first) ?? []
  return child === undefined ? node : nodeAt(child, rest)
}

export const parseScenario = Effect.fnUntraced(function* (given: string): Effect.fn.Return<Scenario, InvalidOptions> {
  if (given.length > ceilings.scenarioFileBytes) {
    return yield* invalidAt([], `it is over the ceiling of ${ceilings.scenarioFileBytes / 2 ** 20} MiB`)
  }
  const text = given.replace(/^\uFEFF/, "")
  const complain = (offset: number, path: Path, problem: string): InvalidOptions => {
    const { field } = invalidAt(path, problem)
    return new InvalidOptions({ field, message: `Invalid ${field} (${placeIn(text, offset)}): ${problem}.` })
  }
  const { root, value } = yield* Effect.mapError(parseJsonc(text), ({ offset, path = [], problem }) =>
    complain(offset, path, problem),
  )
  const scenario = yield* readScenario(value, (path, problem) => complain(nodeAt(root, path).offset, path, problem))
  const [path, node] = repeatedName(root, []) ?? []
  return path && node ? yield* complain(node.offset, path, "it is given twice, so remove one") : scenario
})
