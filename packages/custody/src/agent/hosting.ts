// Where a host's jobs run, and whether the CLI can see them. `effect/rpc` is loaded only when one of these needs it.
import { Cause, Context, Effect, Layer, type Scope } from "../effect.ts"
import type { InvalidOptions, Unavailable } from "../model/errors.ts"
import type { Jobs } from "../Jobs.ts"
import { layer, type Services } from "../layer.ts"
import type { LayerOptions } from "../model/options.ts"

export interface Hosting {
  /** What `custody ps` calls the host. */
  readonly name: string
  /** Says whose terminals they are. A host takes over only those that were left under the same `name` and `claim`. */
  readonly claim: ReadonlyArray<string | number>
  /** If several hosts have left terminals there, it takes those of the one that had this hint. */
  readonly hint: string
  /** How long terminals outlive the host. With 0 they run in the host, and end with it. */
  readonly keepForMs: number
  /** Whether the CLI can see jobs that run in the host. It can always see those of the daemon. */
  readonly showJobs: boolean
}

/** How the jobs are really hosted, which can fall short of what `Hosting` asked for. */
export class Hosted extends Context.Service<
  Hosted,
  {
    /** It is 0 if the daemon could not be reached. */
    readonly keepForMs: number
    /** Begins to show the jobs, the first time that it is run. There are none to show before the first tool call. */
    readonly show: Effect.Effect<void>
  }
>()("effect-custody/agent/Hosted") {}

/** A week. */
export const longestKeepMs = 7 * 24 * 3_600_000

const remote = Effect.promise(() => import("../remote/agents.ts"))

const inHost = (options: LayerOptions, { name, showJobs }: Hosting): HostedLayer => {
  const hosted = Effect.gen(function* () {
    const context = yield* Effect.context<Jobs | Scope.Scope>()
    const serve = Effect.flatMap(remote, ({ serveAs }) => serveAs(name)).pipe(
      // The import fails if the package has been replaced since the host started.
      Effect.catchCause((cause) =>
        Effect.logWarning("custody ps will not show these jobs.", Cause.prettyErrors(cause)[0]?.message),
      ),
      Effect.updateContext<never, Jobs | Scope.Scope>(() => context),
    )
    const isWanted = showJobs && process.platform !== "win32"
    // An interrupted call must not leave its interruption as the outcome that every later call gets.
    return { keepForMs: 0, show: isWanted ? Effect.uninterruptible(yield* Effect.cached(serve)) : Effect.void }
  })
  return Layer.provideMerge(Layer.effect(Hosted, hosted), layer(options))
}

const inDaemon = (options: LayerOptions, { name, claim, hint, keepForMs }: Hosting): HostedLayer => {
  const takeover = { project: JSON.stringify([name, ...claim]), hint }
  return Layer.merge(
    Layer.unwrap(
      Effect.map(remote, ({ takeoverLayer }) =>
        takeoverLayer({ ...options, client: name, keepFor: keepForMs }, takeover),
      ),
    ),
    Layer.succeed(Hosted, { keepForMs, show: Effect.void }),
  )
}

type HostedLayer = Layer.Layer<Services | Hosted, InvalidOptions | Unavailable>

/** The services of a host. Without a socket they still work, in the host, and there is one warning. */
export const hostedLayer = (options: LayerOptions, hosting: Hosting): HostedLayer =>
  hosting.keepForMs === 0
    ? inHost(options, hosting)
    : Layer.catchTag(inDaemon(options, hosting), "Unavailable", ({ message }) =>
        Layer.unwrap(
          Effect.as(
            Effect.logWarning(`Terminals will end with ${hosting.name}. ${message}`),
            inHost(options, { ...hosting, showJobs: false }),
          ),
        ),
      )
