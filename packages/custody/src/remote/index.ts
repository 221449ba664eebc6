// `effect-custody/remote`: the same services, with their jobs in another process.
import { Effect, Layer } from "../effect.ts"
import type { InvalidOptions, Unavailable } from "../model/errors.ts"
import type { Jobs } from "../Jobs.ts"
import type { Services } from "../layer.ts"
import { serveAs } from "./agents.ts"
import { type Options, remoteLayer } from "./client/layer.ts"
import { programName } from "./server/host.ts"

export type { Options }

/**
 * Shell, TerminalManager and PtyCapture, whose jobs run in the user's daemon or at the far end of a command. A job that
 * is not handed off ends with its caller or the connection, and a detached one `keepFor` after its client has gone.
 *
 * @example
 * ```ts
 * Remote.layer({ command: ["ssh", "box", "custody", "serve", "--stdio"] })
 * Remote.layer({ daemon: true, client: "my-app", keepFor: "1 minute" })
 * ```
 */
export const layer = (options: Options): Layer.Layer<Services, InvalidOptions | Unavailable> => remoteLayer(options)

/**
 * Shows this process's jobs to `custody ps`, `logs`, `attach`, `stop` and `restart`, and starts no other for them. Over `layer` it
 * does nothing, since those jobs are shown where they run.
 */
export const serve: Layer.Layer<never, Unavailable, Jobs> = Layer.fresh(
  Layer.effectDiscard(Effect.suspend(() => serveAs(programName()))),
)
