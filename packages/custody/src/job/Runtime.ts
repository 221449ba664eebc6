import { Clock, Effect, type Scope, Semaphore } from "../effect.ts"
import type { Engine } from "../engine/Engine.ts"
import type { Unavailable } from "../model/errors.ts"
import { limitsFrom } from "../model/limits.ts"
import type { LayerOptions } from "../model/options.ts"
import { type LogStore, makeLogStore } from "../output/log/LogStore.ts"
import type { Secrets } from "../output/redact/Secrets.ts"
import type { LayerState } from "./Entry.ts"
import { Machine } from "./Machine.ts"
import { makeService } from "./ownership/Lease.ts"
import { Registry } from "./registry/Registry.ts"
import { realTime, Timer } from "./Timer.ts"

/** What all jobs of one layer share. */
export interface Runtime extends LayerState {
  readonly registry: Registry
  readonly engine: Engine
  readonly logs: LogStore
  /** The layer's own. */
  readonly secrets: Secrets
  /** A start holds a permit until its process exists. */
  readonly starting: Semaphore.Semaphore
}

/** Further starts wait their turn, and their deadlines do not run meanwhile. */
const startsAtOnce = 64

/** Closing the scope stops every job, then ends the streams of events and notices, and then the logs and the engine. */
export const makeRuntime = Effect.fnUntraced(function* (
  { engine: choice = "auto", ...options }: LayerOptions,
  logFolder: string,
  secrets: Secrets,
): Effect.fn.Return<Runtime, Unavailable, Scope.Scope> {
  const machine = yield* Machine
  const limits = limitsFrom(options.limits)
  const layerTime = new Timer(yield* Clock.Clock)
  const time = machine.realTime ? realTime : layerTime
  const engine = yield* machine.makeEngine(choice)
  const logs = yield* time.use(makeLogStore(logFolder, limits))
  const registry = yield* Registry.make(limits)
  const service = yield* time.use(makeService)
  const starting = Semaphore.makeUnsafe(startsAtOnce)
  return { limits, time, layerTime, service, registry, engine, logs, secrets, starting }
})
