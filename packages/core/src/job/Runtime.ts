import type { Context, Effect, Fiber } from "effect"
import type { Engine } from "../engine/Engine.ts"
import type { LogStore } from "../output/log/LogStore.ts"
import type { Limits } from "../model/limits.ts"
import type { Defaults } from "../client/planFor.ts"
import type { Table } from "./registry/Registry.ts"

/** What all jobs of one layer share. */
export interface Runtime {
  readonly table: Table
  readonly engine: Engine
  readonly logs: LogStore
  readonly limits: Limits
  readonly defaults: Defaults
  /** The absolute paths of the executables that a capture may run. */
  readonly approved: ReadonlyArray<string>
  /** The service's own, with nothing of any caller's. */
  readonly context: Context.Context<never>
  /** Runs a fiber in that context. Closing the service waits for it. */
  readonly fork: (effect: Effect.Effect<void>) => Fiber.Fiber<void>
}
