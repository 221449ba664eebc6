// `effect-custody/spawner`. Effect marks `effect/process` as unstable, so nothing outside this folder imports it.
import { Effect, Layer } from "../effect.ts"
import { ChildProcessSpawner as Spawner } from "effect/process"
import type { InvalidOptions, Unavailable } from "../model/errors.ts"
import { Jobs, localInternals, onJobs } from "../Jobs.ts"
import type { LayerOptions } from "../model/options.ts"
import { spawn } from "./spawn.ts"

/** The options of a layer that bear on its spawner. `grace` stands in for a missing `forceKillAfter`. */
export type SpawnerOptions = Pick<LayerOptions, "engine" | "grace" | "linger" | "wrap" | "limits"> & {
  /** With `"stop"`, daemons end with their command's scope too. */
  readonly leftovers?: "auto" | "stop" | undefined
}

const make = Effect.map(localInternals, (jobs) => Spawner.make((command) => spawn(jobs, command)))

/**
 * The spawner on a `Jobs` layer that you provide, so that its processes are in the same table as those of `Shell`.
 *
 * @example
 * ```ts
 * Layer.provideMerge(Spawner.layerFromJobs, Custody.layer())
 * ```
 */
export const layerFromJobs: Layer.Layer<Spawner.ChildProcessSpawner, never, Jobs> = onJobs(
  Spawner.ChildProcessSpawner,
  make,
)

/** `layer`, with options. */
export const layerWith = (
  options: SpawnerOptions,
): Layer.Layer<Spawner.ChildProcessSpawner, InvalidOptions | Unavailable> =>
  Layer.provide(layerFromJobs, Jobs.layer(options))

/**
 * Effect's `ChildProcessSpawner`, where a command's whole tree ends with its scope, with this layer and with the host.
 * Of two merged layers the later wins, so it goes after `NodeServices.layer`.
 *
 * @example
 * ```ts
 * program.pipe(Effect.provide(Layer.merge(NodeServices.layer, Spawner.layer)))
 * ```
 */
export const layer: Layer.Layer<Spawner.ChildProcessSpawner> = Layer.orDie(layerWith({}))
