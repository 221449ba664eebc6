import { Effect, Result, type Scope } from "effect"
import type { Unavailable } from "../model/errors.ts"
import type { Engine } from "./Engine.ts"
import { makeNodeEngine } from "./node/index.ts"
import { makeSupervisorEngine, supervisorSupports } from "./supervisor/index.ts"

/** Which engine runs the jobs. `"auto"` is the supervisor where its binary runs, and `"node"` elsewhere. */
export type EngineChoice = "auto" | "node" | "supervisor"

/** Whatever the choice, what the supervisor cannot do runs on the node engine. */
export const selectEngine = Effect.fnUntraced(function* (
  choice: EngineChoice,
): Effect.fn.Return<Engine, Unavailable, Scope.Scope> {
  const node = yield* makeNodeEngine()
  if (choice === "node") return node
  const made = yield* Effect.result(makeSupervisorEngine)
  if (Result.isFailure(made)) return choice === "auto" ? node : yield* made.failure

  let preferred = made.success
  return {
    name: choice,
    start: (spec) =>
      Effect.suspend(() => (supervisorSupports(spec) ? preferred : node).start(spec)).pipe(
        Effect.catchTag("Unavailable", (error) => {
          if (choice !== "auto" || error.reason !== "Supervisor") return Effect.fail(error)
          preferred = node
          return node.start(spec)
        }),
      ),
  }
})
