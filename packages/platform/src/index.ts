import * as CommandExecutor from "@effect/platform/CommandExecutor"
import type { PlatformError } from "@effect/platform/Error"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Runtime from "effect/Runtime"
import { open } from "../../custody/src/spawner/bridge.ts"
import { start } from "./start.ts"
import { finalizer, run } from "./tasks.ts"

/** The options of `layerWith`. */
export interface Options {
  /** `"auto"`, the default, is the supervisor on Linux and `"node"` elsewhere. */
  readonly engine?: "auto" | "node" | "supervisor" | undefined
  /** The time between a stop's first signal and SIGKILL: 5 seconds. */
  readonly grace?: Duration.DurationInput | undefined
  /** How long a command's streams wait, after its exit, for a background child that holds their pipes. By default they wait until it closes them. */
  readonly linger?: Duration.DurationInput | undefined
  /** With `"stop"`, daemons end with their command's scope too. */
  readonly leftovers?: "auto" | "stop" | undefined
}

/** What is no duration becomes NaN, which the core refuses by name. */
const millis = (input: Duration.DurationInput | undefined): number | undefined =>
  input === undefined || typeof input === "number"
    ? input
    : Option.match(Duration.decodeUnknown(input), { onNone: () => Number.NaN, onSome: Duration.toMillis })

/** `layer`, with options. It fails with `BadArgument` if one is wrong, or if the engine cannot run here. */
export const layerWith = (options: Options): Layer.Layer<CommandExecutor.CommandExecutor, PlatformError> =>
  Layer.scoped(
    CommandExecutor.CommandExecutor,
    Effect.gen(function* () {
      const runSync = Runtime.runSync(yield* Effect.runtime())
      const opening = open(
        { ...options, grace: millis(options.grace), linger: millis(options.linger) },
        (level, text) => runSync(level === "Error" ? Effect.logError(text) : Effect.logWarning(text)),
      )
      const service = yield* Effect.acquireRelease(run(opening), ({ close }) => finalizer(close))
      return CommandExecutor.makeExecutor((command) => start(service, command))
    }),
  )

/**
 * A `CommandExecutor` where a command's whole tree ends with its scope, with this layer and with the host. Of two
 * merged layers the later wins, so it goes after `NodeContext.layer`.
 *
 * @example
 * ```ts
 * program.pipe(Effect.provide(Layer.merge(NodeContext.layer, Custody.layer)))
 * ```
 */
export const layer: Layer.Layer<CommandExecutor.CommandExecutor> = Layer.orDie(layerWith({}))
