import { Layer } from "./effect.ts"
import type { InvalidOptions, Unavailable } from "./model/errors.ts"
import { Jobs } from "./Jobs.ts"
import type { LayerOptions } from "./model/options.ts"
import { PtyCapture } from "./PtyCapture.ts"
import { Shell } from "./Shell.ts"
import { TerminalManager } from "./TerminalManager.ts"

/** All that `layer` provides. */
export type Services = Shell | TerminalManager | PtyCapture | Jobs

/**
 * The services on the given table of jobs.
 * @internal
 */
export const servicesOn = <E>(jobs: Layer.Layer<Jobs, E>): Layer.Layer<Services, E> =>
  Layer.provideMerge(Layer.mergeAll(Shell.layer, TerminalManager.layer, PtyCapture.layer), jobs)

/** The services, on one table of jobs. Building it starts no process, and closing it stops every job. */
export const layer = (options?: LayerOptions): Layer.Layer<Services, InvalidOptions | Unavailable> =>
  servicesOn(Jobs.layer(options))
