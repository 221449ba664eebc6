// Opens a project's table of jobs. Whichever plugin needs it first does so, and the others join it.
import { basename, resolve } from "node:path"
import { Context, Deferred, Effect, Exit, Layer, Scope, Stream } from "../../effect.ts"
import { Hosted, hostedLayer } from "../../agent/hosting.ts"
import type { Backend } from "../../job/Backend.ts"
import { allJobOperations, serviceOperations } from "../../job/operations/table.ts"
import { internals } from "../../Jobs.ts"
import type { InvalidOptions, Unavailable } from "../../model/errors.ts"
import { Plan } from "../../model/Plan.ts"
import { Spec } from "../../model/Spec.ts"
import type { OpenCode } from "./host.ts"
import type { PluginOptions } from "./options.ts"
import type { Project, ProjectTable } from "./Project.ts"
import { followDeletions } from "./sessions.ts"
import { wrapping } from "./wraps.ts"

/** A copy of this package can use a table that knows all of these. */
export const known: ReadonlyArray<string> = Object.entries({
  job: allJobOperations,
  service: serviceOperations,
  plan: Plan.fields,
  spec: Spec.fields,
}).flatMap(([part, members]) => Object.keys(members).map((name) => `${part}.${name}`))

/** The name of this module's file in the build holds a hash of its code, and of all that it imports. */
export const keyOf = ({ engine, logDir, outputBytes, maxTerminals, keepForMs, showJobs }: PluginOptions): string =>
  JSON.stringify([basename(import.meta.filename), engine, logDir, outputBytes, maxTerminals, keepForMs, showJobs])

/** Stops an owner's jobs, and forgets them. */
export const endJobsOf = Effect.fnUntraced(
  function* (backend: Backend, owner: string) {
    yield* backend.call("stop", { owner }, {}, {})
    for (const { id } of backend.snapshot({ owner })) yield* backend.call("remove", id, {})
  },
  Effect.ignore({ log: "Warn" }),
)

const open = Effect.fnUntraced(function* (
  host: OpenCode,
  project: Project,
  options: PluginOptions,
  scope: Scope.Closeable,
) {
  const { directory } = host.location
  const layerOptions = {
    engine: options.engine,
    logDir: options.logDir && resolve(directory, options.logDir),
    limits: { textBytes: options.outputBytes, terminals: options.maxTerminals },
  }
  // The claim names only the directory, since each terminal is reached only by the session that owns it.
  const hosting = { ...options, name: "opencode", claim: [directory], hint: String(process.pid) }
  const services = yield* Layer.buildWithScope(Layer.fresh(hostedLayer(layerOptions, hosting)), scope)
  const { backend } = yield* Effect.provide(internals, services)

  let holders = 0
  const close = Effect.suspend(() => {
    if (project.table === table) delete project.table
    return Scope.close(scope, Exit.void)
  })
  /** Without our plugin, a session's terminals keep the table open, also once they have ended. */
  const isUnused = (): boolean => holders === 0 && backend.snapshot({}).length === 0
  const closeIfUnused = Effect.suspend(() => (isUnused() ? close : Effect.void))
  const table: ProjectTable = {
    key: keyOf(options),
    backend: wrapping(project, backend),
    knows: known,
    hosted: Context.get(services, Hosted),
    replaced: Deferred.makeUnsafe(),
    hold: Effect.acquireRelease(
      Effect.sync(() => void holders++),
      () => Effect.suspend(() => (holders--, closeIfUnused)),
    ),
    close,
  }
  // A fiber cannot close the scope that it runs in.
  const closeWhenUnused = Stream.runForEach(backend.events, () =>
    isUnused() ? Effect.forkDetach(closeIfUnused) : Effect.void,
  )
  const endSession = (owner: string): Effect.Effect<void> =>
    project.kept?.table === table ? Effect.void : endJobsOf(backend, owner)
  yield* Effect.forkIn(closeWhenUnused, scope)
  yield* Effect.forkIn(followDeletions(host, endSession), scope, { startImmediately: true })
  return table
})

/** Holds the project's table until the scope closes. If there is none, or none that `suits`, it opens one. */
export const holdTable = (
  host: OpenCode,
  project: Project,
  options: PluginOptions,
  suits: (table: ProjectTable) => boolean,
): Effect.Effect<ProjectTable, InvalidOptions | Unavailable, Scope.Scope> =>
  Effect.gen(function* () {
    const before = project.table
    if (before !== undefined && suits(before)) return yield* Effect.as(before.hold, before)
    const scope = Scope.makeUnsafe()
    const table = yield* Effect.onError(open(host, project, options, scope), () => Scope.close(scope, Exit.void))
    yield* table.hold
    project.table = table
    if (before !== undefined) yield* Deferred.succeed(before.replaced, undefined)
    return table
  }).pipe(Effect.uninterruptible, project.changingTable.withPermits(1))
