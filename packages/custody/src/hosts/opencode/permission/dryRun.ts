// Reuses the host's own permission check, which plugins cannot call, through a dry run: the built-in `shell` tool is
// run on the command with a shell that does not exist. It runs the other plugins' hooks, parses the command, applies
// the rules and asks the user, all as usual. Only if all that passes does it try to spawn, which fails with an error
// that names that shell.
import { randomUUID } from "node:crypto"
import { basename, join } from "node:path"
import { Context, Effect, Option, Predicate, Result, type Scope } from "../../../effect.ts"
import { ToolError } from "../../../agent/host.ts"
import type {
  Execute,
  OpenCode,
  OpenCodeCall,
  OpenCodeError,
  OpenCodeResult,
  ShellInput,
  ShellInvocation,
} from "../host.ts"
import { HostTools } from "../hostContext.ts"

/** What the host would have spawned. Having one is the proof that the user's rules allow it. */
export type ApprovedInvocation = Readonly<ShellInvocation>

/** Replaces the shell of one invocation while any of its conditions holds. Several dry runs may share it. */
interface Trap {
  readonly invocation: ShellInvocation
  readonly folder: string
  readonly conditions: Array<() => boolean>
  realShell: string
}

const TrapId = Symbol.for("effect-custody/Trap")

const trapOf = (invocation: ShellInvocation & { [TrapId]?: Trap }): Trap => {
  if (invocation[TrapId] !== undefined) return invocation[TrapId]
  const folder = `effect-custody-dry-run-${randomUUID()}`
  const trap: Trap = { invocation, folder, conditions: [], realShell: invocation.shell }
  // The shell keeps its name, since the host picks its parser by that. A later hook cannot put a real shell back.
  Object.defineProperty(invocation, "shell", {
    get: () =>
      trap.conditions.some((holds) => holds()) ? join("/", folder, basename(trap.realShell)) : trap.realShell,
    set(shell: string) {
      trap.realShell = shell
    },
  })
  return (invocation[TrapId] = trap)
}

const invocationIn = ({ invocation: { command, cwd, timeout, env }, realShell }: Trap): ApprovedInvocation => ({
  command,
  cwd,
  timeout,
  env,
  shell: realShell,
})

/** The built-in tool sets this variable after the hooks have run. The user's own commands do not get it. */
const sessionOf = ({ env }: ShellInvocation): string | undefined => env.OPENCODE_SESSION_ID

/** Until the scope closes, the built-in tool can run no command. */
export const disarmBuiltIn = (host: OpenCode): Effect.Effect<unknown, never, Scope.Scope> =>
  host.shell.hook("create.before", (invocation) =>
    Effect.sync(() => {
      const inherited = sessionOf(invocation)
      trapOf(invocation).conditions.push(() => ![inherited, undefined].includes(sessionOf(invocation)))
    }),
  )

/** Tells a dry run's own invocations from those of others, and from the user's commands. */
const CurrentDryRun = Context.Reference<object | undefined>("effect-custody/CurrentDryRun", {
  defaultValue: () => undefined,
})

/** An error and those that it wraps. The host uses the field `error` for that, and plugins use `cause`. */
const layersOf = (error: unknown, depth: number = 16): ReadonlyArray<{ _tag?: unknown; message?: unknown }> =>
  depth === 0 || !Predicate.isObject(error) ? [] : [error, ...layersOf(error.error ?? error.cause, depth - 1)]

/** Whether the host refused a command only because it could not parse it. */
export const isUnparsed = (error: OpenCodeError): boolean =>
  layersOf(error).some(({ message }) => String(message).startsWith("Portable shell scanner cannot analyze"))

/** The host's outermost message says only that the command could not be run. */
export const reasonOf = (error: OpenCodeError): string =>
  [...new Set(layersOf(error).flatMap(({ message }) => (Predicate.isString(message) && message) || []))].join("\n")

/** Whether the user's rules refused it. */
export const isDenied = (error: OpenCodeError): boolean =>
  layersOf(error).some(({ _tag }) => String(_tag).startsWith("Permission."))

/** The text without what a plugin may have added to quote it. */
export const unquoted = (text: string): string => text.replace(/['"\\]/g, "")

/** The built-in tool's error gives the command as that tool got it, which is before any hook rewrote it. */
const namesCommand = (error: unknown, command: string): boolean =>
  layersOf(error).some(({ message }) =>
    unquoted(/^Unable to execute command: ([^]*)/.exec(String(message))?.[1] ?? "").includes(unquoted(command)),
  )

export interface DryRun {
  /** What the host tried to spawn, if its failure to do so came back. */
  readonly approved: ApprovedInvocation | undefined
  /** Whether the host tried to spawn something that may not be this command, or tried several things. */
  readonly isObscured: boolean
  /** All that reached the built-in tool, whether or not the rules then allowed it. */
  readonly reached: ReadonlyArray<ApprovedInvocation>
  /** What `execute` gave. It succeeds only if another plugin has answered. */
  readonly result: Result.Result<OpenCodeResult, OpenCodeError>
}

/**
 * Effect's context does not pass through a plugin on the Promise API. An invocation that comes without it is taken for
 * ours if it is of the same session and `mayBeOurs`. Which dry run it belongs to is then told by the error.
 */
export const dryRun = Effect.fnUntraced(function* (
  host: OpenCode,
  execute: Execute<ShellInput>,
  input: ShellInput,
  call: OpenCodeCall,
  mayBeOurs?: (command: string) => boolean,
): Effect.fn.Return<DryRun, never, Scope.Scope> {
  // The host's spawn would throw on it, and the tool would then never return.
  if (input.command.includes("\0")) {
    const result = Result.fail(new ToolError({ message: "A command cannot hold a NUL character." }))
    return { approved: undefined, isObscured: false, reached: [], result }
  }
  const traps = new Map<Trap, () => boolean>()
  const surelyOurs = new Set<Trap>()
  // The hook is registered anew each time, so that it comes after every other plugin's.
  yield* host.shell.hook("create.before", (invocation) =>
    Effect.gen(function* () {
      const current = yield* CurrentDryRun
      const hasContext = current !== undefined || Option.isSome(yield* Effect.serviceOption(HostTools))
      if (hasContext && current !== traps) return
      const isOurs = (): boolean =>
        hasContext || (sessionOf(invocation) === call.sessionID && mayBeOurs?.(invocation.command) !== false)
      const trap = trapOf(invocation)
      trap.conditions.push(isOurs)
      traps.set(trap, isOurs)
      if (hasContext || mayBeOurs !== undefined) surelyOurs.add(trap)
    }),
  )
  const result = yield* Effect.result(Effect.provideService(execute(input, call), CurrentDryRun, traps))
  const reached = [...traps].flatMap(([trap, isOurs]) => (isOurs() ? [trap] : []))
  const failedSpawn = layersOf(Result.merge(result)).find(({ _tag }) => _tag === "AppProcessError")
  const sprung = reached.find(({ folder }) => String(failedSpawn?.message).includes(folder))
  // A wrapper may first run a command of its own, or answer the failure by trying again without its sandbox.
  const tried = new Set(reached.filter((trap) => surelyOurs.has(trap)).map(({ invocation }) => invocation.command))
  const isOwn = (command: string): boolean =>
    unquoted(command).includes(unquoted(input.command)) || namesCommand(Result.merge(result), input.command)
  const isObscured = sprung !== undefined && (tried.size > 1 || !isOwn(sprung.invocation.command))
  const approved = sprung === undefined || isObscured ? undefined : invocationIn(sprung)
  return { approved, isObscured, reached: reached.map(invocationIn), result }
}, Effect.scoped)
