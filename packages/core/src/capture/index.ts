// The public face of scenarios and captures: each is a type, and a set of functions of the same name.
import type * as Model from "./model.ts"
import { readScenario, type Scenario as ScenarioShape } from "./scenario.ts"

export type { Frame } from "./model.ts"

/** A program, and what to do to it. */
export type Scenario = ScenarioShape

/** Reads scenarios. Field names may be in any case. An error names the place and the cure, and never a value. */
export const Scenario = {
  /** Checks a value from outside, and gives it with every name in its usual spelling. */
  decode: (input: unknown) => readScenario(input),
}

export type Capture = Model.Capture
