import { isAbsolute, resolve } from "node:path"
import { Clock, Context, Effect, FiberSet, Layer, Schema, type Scope } from "effect"
import { hostDirectory } from "./command/environment.ts"
import { type CommandDefaults, defaultFields } from "./model/options.ts"
import * as Is from "./model/validate.ts"
import type { EngineChoice } from "./engine/select.ts"
import type { InvalidOptions, Unavailable } from "./model/errors.ts"
import { LimitFields, type LimitOptions, limitsFrom } from "./model/limits.ts"
import { type OwnerFilter, ownerIn } from "./model/OwnerFilter.ts"
import { shutDown } from "./job/ownership/start.ts"
import { secretsIn } from "./client/planFor.ts"
import type { JobInfo } from "./model/Result.ts"
import type { Runtime } from "./job/Runtime.ts"
import { Machine } from "./job/Machine.ts"
import { Table } from "./job/registry/Registry.ts"
import { defaultLogFolder } from "./output/log/logFolder.ts"
import { makeLogStore } from "./output/log/LogStore.ts"
import { Secrets } from "./output/redact/Secrets.ts"

/** The options of a layer. Those of a command may be set here too, as defaults for all commands. */
export interface LayerOptions extends CommandDefaults {
  readonly engine?: EngineChoice | undefined
  readonly limits?: LimitOptions | undefined
  /** Where logs go. By default a private folder in the system's temporary one. */
  readonly logDir?: string | undefined
  /** The absolute paths of the executables that `PtyCapture` may run. None by default. */
  readonly approved?: ReadonlyArray<string> | undefined
}

export const ApprovedPaths = Schema.Array(
  Is.expecting("an absolute path", (path) => Is.isSystemString(path) && isAbsolute(path)),
)

const validOptions = Is.validator(
  "options",
  Is.optionsOf({
    ...defaultFields,
    engine: Schema.Literals(["auto", "node", "supervisor"]),
    limits: LimitFields,
    logDir: Is.Label,
    approved: ApprovedPaths,
  } satisfies Record<keyof LayerOptions, unknown>),
)

const makeRuntime = Effect.fnUntraced(function* (
  given: LayerOptions,
): Effect.fn.Return<Runtime, InvalidOptions | Unavailable, Scope.Scope> {
  const { engine = "auto", limits: limitOptions, logDir, approved = [], ...options } = yield* validOptions(given)
  const machine = yield* Machine
  const limits = limitsFrom(limitOptions)
  const runtime: Runtime = {
    limits,
    approved,
    defaults: { options, secrets: Secrets.none.with(secretsIn(options)) },
    table: new Table(limits, yield* Clock.Clock),
    engine: yield* machine.makeEngine(engine),
    logs: yield* makeLogStore(resolve(hostDirectory(), logDir ?? defaultLogFolder()), limits, machine.prepareFolder),
    context: yield* Effect.context(),
    fork: yield* FiberSet.makeRuntime<never, void, never>(),
  }
  // Added last, so that it runs first, while the engine and the managers are still there.
  yield* Effect.addFinalizer(() => shutDown(runtime))
  return runtime
})

interface JobTable {
  /** Every job that is running or remembered, whichever service started it, oldest first. */
  readonly list: (filter?: OwnerFilter) => Effect.Effect<ReadonlyArray<JobInfo>>
  /** @internal */
  readonly runtime: Runtime
}

/** The one table of jobs, which `Shell`, `TerminalManager` and `PtyCapture` share. Closing its layer stops every job. */
export class Jobs extends Context.Service<Jobs, JobTable>()("effect-custody/Jobs") {
  static readonly layer = (options: LayerOptions = {}): Layer.Layer<Jobs, InvalidOptions | Unavailable> =>
    Layer.effect(
      Jobs,
      Effect.map(makeRuntime(options), (runtime) => ({
        runtime,
        list: (filter) =>
          Effect.map(Effect.orDie(ownerIn(filter)), (owner) =>
            runtime.table.infos.filter((info) => owner === undefined || info.owner === owner),
          ),
      })),
    )
}
