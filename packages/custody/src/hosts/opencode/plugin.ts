// `effect-custody/plugin`: the services for other OpenCode plugins, and their way to put a sandbox around every command.
import { mkdirSync, readdirSync, realpathSync } from "node:fs"
import { homedir } from "node:os"
import { join, resolve } from "node:path"
import { Effect, Layer, type Scope, Struct } from "../../effect.ts"
import { type Defaults, defaultsOf } from "../../command/planFor.ts"
import { Jobs, jobTable } from "../../Jobs.ts"
import { type Services, servicesOn } from "../../layer.ts"
import { attempt } from "../../model/attempt.ts"
import { type InvalidOptions, Refused, type Unavailable } from "../../model/errors.ts"
import { type CommandDefaults, pathOf, SharedLayerOptions } from "../../model/options.ts"
import { validator } from "../../model/validate.ts"
import { socketFolders } from "../../remote/sockets/folder.ts"
import type { OpenCode, OpenCodeCall } from "./host.ts"
import { launchOf, passwords, variablesOf } from "./launch.ts"
import { reasonOf } from "./permission/dryRun.ts"
import { makeBareGate } from "./permission/gate.ts"
import { isCheck } from "./permission/routes.ts"
import { instanceOf, type Project, projectOf, type ShellGate } from "./Project.ts"
import { sharedBackend } from "./sharedBackend.ts"
import { addWrap } from "./wraps.ts"

/** The context that OpenCode gives a plugin on its Effect API. Only the part that tells it from others is written out. */
export interface PluginContext {
  readonly location: { readonly directory: string }
  readonly tool: object
}

/** The second argument of a tool's `execute`. */
export interface ToolCall {
  readonly sessionID: string
  readonly agent: string
  readonly messageID: string
  readonly id: string
}

/** The defaults of a layer's commands, and the executables that its `PtyCapture` may run. */
export type Options = CommandDefaults & { readonly approved?: ReadonlyArray<string> | undefined }

/** A command that may run, as other plugins have rewritten it, and the options to run it with. */
export interface Approved {
  readonly command: string
  readonly options: CommandDefaults
}

const gateOf = (host: OpenCode, project: Project): ShellGate => instanceOf(host).gate ?? makeBareGate(host, project)

const secretEnvOf = ({ kept }: Project): ReadonlyArray<string> => kept?.load.options.secretEnv ?? []

const validOptions = validator("options", SharedLayerOptions)

const makeJobs = Effect.fnUntraced(function* (host: OpenCode, call: OpenCodeCall | undefined, given: Options) {
  const options = yield* validOptions(given)
  const project = projectOf(host)
  const backend = yield* sharedBackend(host, project, call?.automation === undefined ? call?.sessionID : undefined)
  const sessionEnv = call && (yield* gateOf(host, project).environment(call))
  const own = yield* defaultsOf({ ...options, cwd: resolve(host.location.directory, pathOf(options.cwd)) })
  return jobTable({
    backend,
    // The user's options for our plugin are read at each start, since this layer may be older than that plugin.
    get defaults(): Defaults {
      const { graceMs: grace, maxMemory, logDir } = project.kept?.load.options ?? {}
      const { env, inheritEnv, secrets = [] } = variablesOf(sessionEnv ?? process.env, secretEnvOf(project))
      const isInherited = options.inheritEnv === undefined
      const unset = Object.fromEntries(passwords.map((name) => [name, undefined]))
      const variables = {
        ...(isInherited && { inheritEnv }),
        env: { ...(isInherited && env), ...unset, ...options.env },
      }
      return {
        ...own,
        options: { grace, maxMemory, ...own.options, ...variables },
        secrets: own.secrets.with(secrets),
        keepsLogs: logDir !== undefined,
        backendWraps: true,
      }
    },
  })
})

/**
 * `Shell`, `TerminalManager` and `PtyCapture`, on the project's one table of jobs. With a tool's `call`, jobs belong to
 * its session, get that session's environment, and end with it. Without one, they end when the layer closes.
 */
export const layer = (
  ctx: PluginContext,
  call?: ToolCall,
  options: Options = {},
): Layer.Layer<Services, InvalidOptions | Unavailable> =>
  servicesOn(Layer.effect(Jobs, makeJobs(ctx as OpenCode, call as OpenCodeCall | undefined, options)))

/**
 * Puts a sandbox around every command of the project until the scope closes, as it does when the calling plugin
 * unloads. If the function throws, the command is refused. Without the effect-custody plugin, every command is.
 */
export const wrap = (
  ctx: PluginContext,
  around: NonNullable<CommandDefaults["wrap"]>,
): Effect.Effect<void, never, Scope.Scope> => addWrap(ctx as OpenCode, around)

const withinShell = "Custody.approve calls the shell tool, so that tool cannot use it. For a sandbox, use Custody.wrap."

/**
 * Puts a command to the user's rules for `shell`, and to every plugin that guards that tool. The user may be asked.
 * Nothing runs.
 */
export const approve = (
  ctx: PluginContext,
  call: ToolCall,
  request: { readonly command: string; readonly workdir?: string | undefined },
): Effect.Effect<Approved, Refused> =>
  Effect.gen(function* () {
    const host = ctx as OpenCode
    const project = projectOf(host)
    if (yield* isCheck(call)) return yield* new Refused({ reason: "NotApproved", message: withinShell })
    const approved = yield* Effect.mapError(
      gateOf(host, project).approve(
        { ...Struct.pick(request, ["command", "workdir"]), timeout: 0 },
        call as OpenCodeCall,
      ),
      (error) => new Refused({ reason: "NotApproved", message: reasonOf(error) }),
    )
    const { command, timeout, ...options } = launchOf(approved, secretEnvOf(project))
    return { command, options: { ...options, timeout: timeout || undefined } }
  })

/**
 * The folders that a sandbox must hide, since a command that reads them could run others outside: those of custody's
 * sockets, and those in which OpenCode keeps its password. They are made if they are missing, so that they can be covered.
 */
export const privateFolders = (): ReadonlyArray<string> => {
  const state = join(process.env.XDG_STATE_HOME || join(homedir(), ".local/state"), "opencode")
  const config =
    process.env.OPENCODE_CONFIG_DIR || join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "opencode")
  // The config also holds skills and their scripts, so it is hidden only if the background service has settings there.
  const mayHavePassword = attempt(() => readdirSync(config))?.some((name) => /^service.*\.json$/.test(name))
  return [...socketFolders(process.getuid?.() ?? -1), state, ...(mayHavePassword ? [config] : [])].flatMap((folder) => {
    attempt(() => mkdirSync(folder, { recursive: true, mode: 0o700 }))
    return attempt(() => realpathSync(folder)) ?? []
  })
}
