import { Context, type Effect, type Scope } from "../effect.ts"
import type { Engine } from "../engine/Engine.ts"
import { selectEngine } from "../engine/select.ts"
import type { Unavailable } from "../model/errors.ts"
import type { EngineChoice } from "../model/options.ts"
import { defaultLogFolder } from "../output/log/logFolder.ts"

export type Machine = {
  readonly makeEngine: (choice: EngineChoice) => Effect.Effect<Engine, Unavailable, Scope.Scope>
  /** Where logs go without a `logDir`. */
  readonly defaultLogFolder: () => string
  /** Whether its processes live in real time, whatever clock the layer has. */
  readonly realTime: boolean
}

export const realMachine: Machine = { makeEngine: selectEngine, defaultLogFolder, realTime: true }

/** Where the `Jobs` layer meets the machine. The fake engine and the probes put their own in. */
export const Machine = Context.Reference<Machine>("effect-custody/Machine", { defaultValue: () => realMachine })
