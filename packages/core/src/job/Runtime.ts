import type { Semaphore } from "effect"
import type { Engine } from "../engine/Engine.ts"
import type { LogStore } from "../output/log/LogStore.ts"
import type { Secrets } from "../output/redact/Secrets.ts"
import type { Surroundings } from "./Entry.ts"
import type { Registry } from "./registry/Registry.ts"

/** What all jobs of one layer share. */
export interface Runtime extends Surroundings {
  readonly registry: Registry
  readonly engine: Engine
  readonly logs: LogStore
  /** The layer's own. */
  readonly secrets: Secrets
  /** The absolute paths of the executables that a capture may run. */
  readonly approved: ReadonlyArray<string>
  /** A start holds a permit until its process exists. */
  readonly starting: Semaphore.Semaphore
}
