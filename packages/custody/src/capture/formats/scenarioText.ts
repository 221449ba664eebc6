// Reads a scenario from text, and adds the line and column to what is wrong with it.
import { Effect } from "effect"
import { InvalidOptions } from "../../model/errors.ts"
import { type Node, parseJsonc } from "./jsonc.ts"
import { placeIn } from "./lines.ts"
import { ceilings } from "../../model/Capture.ts"
import { invalidAt, type Path, readScenario, type Scenario } from "../../model/Scenario.ts"

/** The node at this path, or else the deepest one on the way that exists. */
const nodeAt = (node: Node, [first, ...rest]: Path): Node => {
  const child = first === undefined ? undefined : node.children?.get(first)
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
  const { root, repeat } = yield* Effect.mapError(parseJsonc(text), ({ offset, path = [], problem }) =>
    complain(offset, path, problem),
  )
  const scenario = yield* readScenario(root.value, (path, problem) =>
    complain(nodeAt(root, path).offset, path, problem),
  )
  return repeat === undefined ? scenario : yield* complain(repeat.offset, repeat.path ?? [], repeat.problem)
})
