// Reads a scenario from text, and adds the line and column to what is wrong with it.
import { Effect } from "../../effect.ts"
import { InvalidOptions } from "../../model/errors.ts"
import type { Path } from "../../model/validate.ts"
import { describePosition, parseJsonc } from "./jsonc.ts"
import { ceilings } from "../../model/Capture.ts"
import { invalidAt, readScenario, type Scenario } from "../../model/Scenario.ts"

export const parseScenario = Effect.fnUntraced(function* (given: string): Effect.fn.Return<Scenario, InvalidOptions> {
  if (given.length > ceilings.scenarioFileBytes) {
    return yield* invalidAt([], `it is over the ceiling of ${ceilings.scenarioFileBytes / 2 ** 20} MiB`)
  }
  const text = given.replace(/^\uFEFF/, "")
  const complain = (offset: number, path: Path, problem: string): InvalidOptions => {
    const { field } = invalidAt(path, problem)
    return new InvalidOptions({ field, message: `Invalid ${field} (${describePosition(text, offset)}): ${problem}.` })
  }
  const { value, offsetOf } = yield* Effect.mapError(parseJsonc(text), ({ offset, path, message }) =>
    complain(offset, path, message),
  )
  return yield* readScenario(value, (path, problem) => complain(offsetOf([...path]), path, problem))
})
