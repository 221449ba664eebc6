// All that the agents' hosts use of this package. They load it only when they need it.
import { Effect, type Layer, type Scope } from "../effect.ts"
import type { InvalidOptions, Unavailable } from "../model/errors.ts"
import type { Jobs } from "../Jobs.ts"
import type { Services } from "../layer.ts"
import { internals, isLocal } from "../Jobs.ts"
import { type Options, remoteLayer } from "./client/layer.ts"
import { showJobs } from "./server/host.ts"
import type { Takeover } from "./wire/handshake.ts"

/** `Remote.layer` on the daemon, for a client that shares its jobs with no other connection. */
export const takeoverLayer = (
  options: Options,
  takeover: Takeover,
): Layer.Layer<Services, InvalidOptions | Unavailable> => remoteLayer({ ...options, daemon: true }, takeover)

/** `Remote.serve`, under a given name. */
export const serveAs = (name: string): Effect.Effect<void, Unavailable, Jobs | Scope.Scope> =>
  Effect.flatMap(internals, (jobs) => (isLocal(jobs) ? showJobs({ ...jobs, name }) : Effect.void))
