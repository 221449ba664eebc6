import type { Effect, Fiber } from "effect"
import type { Engine } from "../engine/Engine.ts"
import type { LogStore } from "../output/LogStore.ts"
import type { Limits } from "./limits.ts"
import type { Defaults } from "./planFor.ts"
import type { Table } from "./Table.ts"

/** What all jobs of one layer share. */
export interface Runtime {
  readonly table: Table
  readonly engine: Engine
  readonly logs: LogStore
  readonly limits: Limits
  readonly defaults: Defaults
  /** The absolute paths of the executables that a capture may run. */
  readonly approved: ReadonlyArray<string>
  /** Runs a fiber that has the service's context and nothing of its caller's. Closing the service waits for it. */
  readonly fork: (effect: Effect.Effect<void>) => Fiber.Fiber<void>
}
