// The project's table of jobs, as another plugin's layer sees it. The table is looked up at each use, because that
// plugin may have been loaded before ours, and ours may come back with another table.
import { randomUUID } from "node:crypto"
import { Deferred, Effect, Scope, Stream } from "../../effect.ts"
import type { Backend } from "../../job/Backend.ts"
import { type AnyAnswer, chain, type Declaration } from "../../job/operations/Declaration.ts"
import { serviceOperations } from "../../job/operations/table.ts"
import { serviceClosed } from "../../job/ownership/detach.ts"
import { Refused, Unavailable } from "../../model/errors.ts"
import type { OwnerFilter } from "../../model/listing.ts"
import type { Plan } from "../../model/Plan.ts"
import type { OpenCode } from "./host.ts"
import { decodeOptions } from "./options.ts"
import { hasForeignPlugin, mismatch, type Project, type ProjectTable } from "./Project.ts"
import { isSession } from "./sessions.ts"
import { endJobsOf, holdTable, known } from "./table.ts"

const refuseMismatch = Effect.fnUntraced(function* (host: OpenCode, project: Project, table: ProjectTable | undefined) {
  const isUsable = table === undefined || known.every((name) => table.knows.includes(name))
  if (!isUsable || (yield* hasForeignPlugin(host, project)))
    return yield* new Unavailable({ reason: "Plugin", message: mismatch })
})

/** Jobs belong to the session, and lists and names keep to its jobs. Without one, they end when the scope closes. */
export const sharedBackend = Effect.fnUntraced(function* (
  host: OpenCode,
  project: Project,
  session: string | undefined,
): Effect.fn.Return<Backend, Unavailable, Scope.Scope> {
  yield* refuseMismatch(host, project, project.table)
  const layerOwner = `plugin-${randomUUID()}`
  const held = new Set<ProjectTable>()
  const holds = yield* Scope.fork(yield* Effect.scope)
  const closed = Deferred.makeUnsafe<void>()
  const endOwnJobs = ({ backend }: ProjectTable): Effect.Effect<void> => endJobsOf(backend, layerOwner)
  yield* Effect.addFinalizer(() =>
    Effect.andThen(Deferred.succeed(closed, undefined), Effect.forEach(held, endOwnJobs)),
  )

  const current = Effect.gen(function* () {
    if (project.table !== undefined && held.has(project.table)) return project.table
    const options = yield* Effect.orDie(decodeOptions({}))
    const table = yield* Scope.provide(
      holdTable(host, project, options, () => true),
      holds,
    ).pipe(Effect.catchTag("InvalidOptions", Effect.die))
    yield* refuseMismatch(host, project, table)
    held.add(table)
    return table
  })

  const starting = <A, E, R>(plan: Plan, start: (backend: Backend, plan: Plan) => Effect.Effect<A, E, R>) =>
    Effect.gen(function* () {
      const { backend } = yield* current
      if (plan.owner !== undefined && !isSession(plan.owner)) {
        const message = "In OpenCode, a job's owner must be the id of a session, since nothing else would end it."
        return yield* new Refused({ reason: "NotApproved", message })
      }
      if (Deferred.isDoneUnsafe(closed)) return yield* serviceClosed()
      return yield* start(backend, { ...plan, owner: plan.owner ?? session ?? layerOwner })
    })

  const following = <A, E>(read: (backend: Backend) => Stream.Stream<A, E>): Stream.Stream<A, E> =>
    Effect.map(Effect.orDie(current), ({ backend, replaced }) =>
      Stream.interruptWhen(read(backend), Deferred.await(replaced)),
    ).pipe(Stream.unwrap, Stream.forever, Stream.interruptWhen(Deferred.await(closed)))

  const ofSession = <F extends OwnerFilter>(filter: F): F => ({ ...filter, owner: filter.owner ?? session })

  const call = (name: keyof typeof serviceOperations, ...given: ReadonlyArray<unknown>): AnyAnswer => {
    const declaration: Declaration = serviceOperations[name]
    const namesOwner = name === "stop" && !Array.isArray(given[0])
    const args = given.map((arg, index) =>
      declaration.input?.[index]?.[0] === "filter" && !namesOwner ? ofSession(arg as OwnerFilter) : arg,
    )
    const on = (backend: Backend): AnyAnswer => Reflect.apply(backend.call, backend, [name, ...args])
    return declaration.stream === undefined
      ? chain(declaration, Effect.orDie(current), ({ backend }) => on(backend))
      : following((backend) => on(backend) as Stream.Stream<unknown, object>)
  }

  return {
    start: (plan, callbacks) => starting(plan, (backend, plan) => backend.start(plan, callbacks)),
    capture: (request, onFrame) =>
      starting(request.plan, (backend, plan) => backend.capture({ ...request, plan }, onFrame)),
    get: (id, filter) => Effect.flatMap(Effect.orDie(current), ({ backend }) => backend.get(id, ofSession(filter))),
    call: call as Backend["call"],
    snapshot: (filter) => project.table?.backend.snapshot(ofSession(filter)) ?? [],
    events: Stream.filter(
      following(({ events }) => events),
      ({ info }) => session === undefined || info.owner === session,
    ),
  }
})
