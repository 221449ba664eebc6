// What the plugins of one project directory share. It hangs from a global, because it must outlast a reload, and
// because each plugin may bring its own copy of this package.
import { type Deferred, Effect, type Scope, Semaphore } from "../../effect.ts"
import type { Agent } from "../../agent/Agent.ts"
import type { Hosted } from "../../agent/hosting.ts"
import type { Backend } from "../../job/Backend.ts"
import type { CommandDefaults } from "../../model/options.ts"
import type { TerminalManager } from "../../TerminalManager.ts"
import type { BeforeCall, Execute, OpenCode, OpenCodeCall, OpenCodeError, ShellInput } from "./host.ts"
import type { HostTools } from "./hostContext.ts"
import type { PluginOptions } from "./options.ts"
import type { ApprovedInvocation } from "./permission/dryRun.ts"

export const pluginID = "effect-custody"

/** Gives the arguments to run in place of a command's own. If it throws, the command is refused. */
export type Wrap = NonNullable<CommandDefaults["wrap"]>

export interface AddedWrap {
  readonly id: string
  readonly wrap: Wrap
  readonly instance: Instance
  /** It is set once the wrap's plugin has been unloaded, and says whether that plugin can still be on its way back. */
  isReloading?: Effect.Effect<boolean>
}

/** The one table of jobs. */
export interface ProjectTable {
  /** Names the build that made it, and the options that it cannot change. */
  readonly key: string
  /** It puts the project's wraps around all that it starts. */
  readonly backend: Backend
  /** The operations and the fields of a plan that the backend knows. */
  readonly knows: ReadonlyArray<string>
  readonly hosted: Hosted["Service"]
  /** Completes if another table takes its place. */
  readonly replaced: Deferred.Deferred<void>
  /** Keeps it open until the scope closes. */
  readonly hold: Effect.Effect<void, never, Scope.Scope>
  /** Closes it now, whoever holds it. */
  readonly close: Effect.Effect<void>
}

/** The way through every plugin that guards `shell`, and through the user's rules. */
export interface ShellGate {
  /** Gives what `shell` would have spawned for this input, or fails as it would have. Nothing runs. */
  readonly approve: (input: ShellInput, call: OpenCodeCall) => Effect.Effect<ApprovedInvocation, OpenCodeError>
  /** For a call that is about to run: says why `shell` is not in custody, if it is not. The user is told too. */
  readonly whyOff: (event: BeforeCall) => Effect.Effect<string | undefined>
  /** The variables that the session's commands get, if the host's own `shell` can be reached. */
  readonly environment: (call: OpenCodeCall) => Effect.Effect<ApprovedInvocation["env"] | undefined>
}

/** The host opens a project anew on `/reload`, and the old instance lives on until its running steps have ended. */
export interface Instance {
  /** A newer one has a higher number. */
  readonly number: number
  /** It is set while our plugin is loaded. */
  gate?: ShellGate
  hostTools?: HostTools["Service"]
}

/** Takes a check that has come through the later plugins to our `shell`. `original` leads on to the host's own. */
export type Arrival = (host: OpenCode, original: Execute<ShellInput>) => Execute<ShellInput>

export interface PluginLoad {
  readonly host: OpenCode
  readonly options: PluginOptions
}

/** What the plugin keeps through a reload. */
export interface KeptJobs {
  readonly table: ProjectTable
  readonly terminals: TerminalManager["Service"]
  readonly agent: Agent
  readonly call: Agent["call"]
  /** The newest load of the plugin. */
  load: PluginLoad
  /** The loads that have not been undone. Two instances of a project have one each. */
  readonly loads: Set<PluginLoad>
  /** Ends the running calls, tells the sessions, and closes the table. */
  readonly close: (isExiting: boolean) => Effect.Effect<void>
}

export interface Project {
  /** The innermost comes first. */
  wraps: ReadonlyArray<AddedWrap>
  table?: ProjectTable
  readonly changingTable: Semaphore.Semaphore
  kept?: KeptJobs
  readonly changingKept: Semaphore.Semaphore
  /** By the `location` that the plugins of one instance share. */
  readonly instances: WeakMap<object, Instance>
  instanceCount: number
  /** Whether a plugin that shares this record has ever been loaded. */
  hasHadPlugin?: true
  /** The checks that are on their way through `shell`, by the ids of their calls. */
  readonly checks: Map<string, Arrival>
  /** What each session's user has been told. */
  readonly told: Set<string>
}

/** Raise the number with any change to these types, to `Backend` or to an operation that an older copy would misread. */
const projectsKey = Symbol.for("effect-custody/opencode/projects/1")

export const projectOf = ({ location }: OpenCode): Project => {
  const shared: typeof globalThis & { [projectsKey]?: Map<string, Project> } = globalThis
  const projects = (shared[projectsKey] ??= new Map())
  const key = JSON.stringify([location.directory, location.workspaceID])
  const project: Project = projects.get(key) ?? {
    wraps: [],
    changingTable: Semaphore.makeUnsafe(1),
    changingKept: Semaphore.makeUnsafe(1),
    instances: new WeakMap(),
    instanceCount: 0,
    checks: new Map(),
    told: new Set(),
  }
  projects.set(key, project)
  return project
}

export const instanceOf = (host: OpenCode): Instance => {
  const project = projectOf(host)
  const instance = project.instances.get(host.location) ?? { number: ++project.instanceCount }
  project.instances.set(host.location, instance)
  return instance
}

/** The ids of the plugins that the user has added. */
export const activePlugins = (host: OpenCode): Effect.Effect<ReadonlyArray<string | undefined>> =>
  Effect.map(Effect.orDie(host.plugin.list()), ({ data }) =>
    data.filter(({ source, state }) => source.type !== "builtin" && state.status === "active").map(({ id }) => id),
  )

export const mismatch =
  "Two copies of effect-custody cannot work together: the one in OpenCode's plugins, and the one that another plugin " +
  "depends on. Give both the same version."

/** Whether the plugin is loaded from a copy of this package that does not share this record. */
export const hasForeignPlugin = (host: OpenCode, project: Project): Effect.Effect<boolean> =>
  project.hasHadPlugin ? Effect.succeed(false) : Effect.map(activePlugins(host), (ids) => ids.includes(pluginID))

/** Puts a line into the session's transcript, once. */
export const tellUser = (host: OpenCode, { told }: Project, sessionID: string, text: string): Effect.Effect<void> =>
  Effect.suspend(() => {
    if (told.has(`${sessionID} ${text}`)) return Effect.void
    told.add(`${sessionID} ${text}`)
    const message = host.session.synthetic({ sessionID, text, description: text, resume: false })
    return Effect.andThen(Effect.logWarning(text), Effect.ignore(message))
  })
