// The wraps that go around every command of a project.
import { randomUUID } from "node:crypto"
import { Data, Effect, Equal, Option, Scope } from "../../effect.ts"
import { checkArgv } from "../../command/Command.ts"
import { wrapped } from "../../command/planFor.ts"
import type { Backend } from "../../job/Backend.ts"
import type { Arguments } from "../../job/operations/Declaration.ts"
import type { serviceOperations } from "../../job/operations/table.ts"
import { Refused } from "../../model/errors.ts"
import type { NoticeFilter } from "../../model/listing.ts"
import type { Plan } from "../../model/Plan.ts"
import type { Argv } from "../../model/Spec.ts"
import { Secrets } from "../../output/redact/Secrets.ts"
import type { BeforeCall, OpenCode } from "./host.ts"
import { HostChange } from "./hostContext.ts"
import { disarmBuiltIn } from "./permission/dryRun.ts"
import { isCheck } from "./permission/routes.ts"
import {
  type AddedWrap,
  hasForeignPlugin,
  instanceOf,
  mismatch,
  type Project,
  projectOf,
  tellUser,
  type Wrap,
} from "./Project.ts"

/** The host lets a hook refuse a call only with an error of this tag. */
class HookError extends Data.TaggedError("Tool.Error")<{ readonly message: string }> {}

/** A copy of the plugin that knows nothing of wraps does not send these through `shell`. */
const runsCommands = ["shell", "terminal_start", "terminal_write", "pty_capture"]

const whyUncovered = Effect.fnUntraced(function* (host: OpenCode, event: BeforeCall, fault: string | undefined) {
  const project = projectOf(host)
  const { gate } = instanceOf(host)
  if (gate !== undefined) return yield* gate.whyOff(event)
  if (!runsCommands.includes(event.tool)) return undefined
  if (yield* hasForeignPlugin(host, project)) return mismatch
  // A check runs nothing, and what is started after it through a layer is wrapped.
  if (yield* isCheck(event)) return undefined
  if (host.location.workspaceID !== undefined) return "This project is in a remote workspace."
  return fault ?? "Add effect-custody to OpenCode's plugins."
})

const remove = (project: Project, added: AddedWrap): void => {
  project.wraps = project.wraps.filter((other) => other !== added)
}

/** The most milliseconds that a reload is taken to last. */
const longestReload = 30_000

/**
 * A reload takes a wrap away before it adds it again, and commands can start meanwhile. So the wrap of an unloaded
 * plugin stays until another takes its place, or until the host has made its new list of plugins.
 */
const retire = Effect.fnUntraced(function* (
  host: OpenCode,
  project: Project,
  added: AddedWrap,
): Effect.fn.Return<void> {
  if (Option.getOrUndefined(yield* Effect.serviceOption(HostChange))?.active !== true) return remove(project, added)
  const listed = Effect.map(Effect.orDie(host.plugin.list()), ({ data }) => data)
  const before = yield* listed
  const deadline = performance.now() + longestReload
  added.isReloading = Effect.map(listed, (now) => now === before && performance.now() < deadline)
})

/**
 * Adds a wrap until the scope closes. While it cannot cover `shell`, or if a `fault` is given, that tool refuses. To
 * fail here would unload the caller, and leave `shell` running bare. Nor can a plugin know at its load whether ours
 * follows: the host loads a package that it has yet to install after the others.
 */
export const addWrap = Effect.fnUntraced(function* (
  host: OpenCode,
  wrap: Wrap,
  fault?: string,
): Effect.fn.Return<void, never, Scope.Scope> {
  const project = projectOf(host)
  const instance = instanceOf(host)
  const own: AddedWrap = { id: randomUUID(), wrap, instance }
  const place = project.wraps.findIndex((old) => old.isReloading !== undefined || old.instance.number < instance.number)
  project.wraps = place < 0 ? [...project.wraps, own] : project.wraps.with(place, own)
  // `Effect.addFinalizer` would put this fiber's context over that of the fiber which closes the scope.
  yield* Scope.addFinalizer(yield* Effect.scope, retire(host, project, own))
  yield* host.tool.hook("execute.before", (event) =>
    Effect.gen(function* () {
      const why = yield* whyUncovered(host, event, fault)
      if (why === undefined) return
      const message = `Commands are refused, because a sandbox should go around them and cannot. ${why}`
      yield* tellUser(host, project, event.sessionID, message)
      return yield* new HookError({ message })
    }),
  )
  // A step that began before our plugin was loaded still has the built-in tool, and so may another plugin's tool.
  yield* disarmBuiltIn(host)
}, Effect.uninterruptible)

export const wrapAll = Effect.fnUntraced(
  function* (project: Project, given: ReadonlyArray<string>, cwd: string, secrets: ReadonlyArray<string> = []) {
    for (const added of project.wraps) {
      if (added.isReloading !== undefined && !(yield* added.isReloading)) remove(project, added)
    }
    let argv: Argv = yield* checkArgv("command", given)
    const wraps: Array<string> = []
    for (const { id, wrap } of project.wraps) {
      const inner = argv
      argv = yield* wrapped([...inner], cwd, wrap, Secrets.of(secrets))
      if (!Equal.equals(argv, inner)) wraps.push(id)
    }
    return { argv, inside: { argv: given, wraps } }
  },
  Effect.mapError(({ message }) => new Refused({ reason: "NotApproved", message })),
)

/** The backend, with the project's wraps around all that it starts. They go on the plan, so no option can skip them. */
export const wrapping = (project: Project, backend: Backend): Backend => {
  const wrapPlan = Effect.fnUntraced(function* (plan: Plan): Effect.fn.Return<Plan, Refused> {
    const { spec, secrets } = plan
    const { argv, inside } = yield* wrapAll(project, spec.argv, spec.cwd, secrets)
    const stages = yield* Effect.forEach(spec.pipeTo ?? [], (stage) => wrapAll(project, stage, spec.cwd, secrets))
    return { ...plan, inside, spec: { ...spec, argv, pipeTo: stages.map(({ argv }) => argv) } }
  })
  /** A restart runs the arguments of the old job, so those must be inside every wrap that there is now. */
  const mayRestart = Effect.fnUntraced(function* (idOrName: string, filter: NoticeFilter) {
    const job = yield* backend.get(idOrName, filter)
    const { argv, cwd, inside = { argv, wraps: [] } } = yield* job.call("launch")
    const now = yield* wrapAll(project, inside.argv, cwd)
    if (Equal.equals(now.argv, argv) || now.inside.wraps.every((id) => inside.wraps.includes(id))) return job.id
    const message =
      "Commands now run in a sandbox that this job was not started in. Stop it, and start its command again."
    return yield* new Refused({ reason: "NotApproved", message })
  })
  const restart = (...[idOrName, filter, options]: Arguments<typeof serviceOperations.restart>) =>
    Effect.flatMap(project.wraps.length === 0 ? Effect.succeed(idOrName) : mayRestart(idOrName, filter), (id) =>
      backend.call("restart", id, filter, options),
    )
  return {
    ...backend,
    call: (name, ...args) =>
      name === "restart" ? Reflect.apply(restart, undefined, args) : backend.call(name, ...args),
    start: (plan, callbacks) => Effect.flatMap(wrapPlan(plan), (plan) => backend.start(plan, callbacks)),
    capture: (request, onFrame) =>
      Effect.flatMap(wrapPlan(request.plan), (plan) => backend.capture({ ...request, plan }, onFrame)),
  }
}
