// Reuses the host's own permission check, which plugins cannot call, through a dry run: the built-in `shell` tool is
// run on the command with a shell that does not exist. It runs the other plugins' hooks, parses the command, applies
// the rules and asks the user, all as usual. Only if all that passes does it try to spawn, which fails with a known
// error.
import { randomUUID } from "node:crypto"
import { basename, join } from "node:path"
import { Context, Effect, Predicate } from "../../../effect.ts"
import { ToolError } from "../../../agent/host.ts"
import type { Execute, OpenCode, OpenCodeCall, OpenCodeError, ShellInput, ShellInvocation } from "../host.ts"

/** What the host would have spawned. Having one is the proof that the user's rules allow it. */
export type ApprovedInvocation = Readonly<ShellInvocation>

/** Holds the hook of the current dry run, so that the hook ignores other dry runs and the user's own commands. */
const CurrentDryRun = Context.Reference<object | undefined>("effect-custody/CurrentDryRun", {
  defaultValue: () => undefined,
})

/** The hook is registered anew each time, so that it comes after every other plugin's and cannot be overridden. */
const intercepting = <A, E>(
  host: OpenCode,
  effect: Effect.Effect<A, E>,
  hook: (invocation: ShellInvocation) => Effect.Effect<void>,
): Effect.Effect<A, E> =>
  host.shell
    .hook("create.before", (invocation) => CurrentDryRun.use((own) => (own === hook ? hook(invocation) : Effect.void)))
    .pipe(Effect.andThen(Effect.provideService(effect, CurrentDryRun, hook)), Effect.scoped)

/** The host wraps a tool's errors, each in the `error` of the next. */
const innermost = (error: unknown): unknown =>
  Predicate.hasProperty(error, "error") && error.error !== undefined ? innermost(error.error) : error

/** Whether the host refused a command only because it could not parse it. */
export const isUnparsed = (error: OpenCodeError): boolean => {
  const cause = innermost(error)
  return cause instanceof Error && cause.message.startsWith("Portable shell scanner cannot analyze")
}

/**
 * Whether `execute` reaches the built-in tool. If another plugin has put its own there, a dry run would really run
 * its command, so this tries a command that does nothing, and cancels it before the user could be asked. If the trial
 * fails for another reason, the answer is unknown, and this gives `undefined`.
 */
const isBuiltIn = Effect.fnUntraced(function* (
  host: OpenCode,
  execute: Execute<ShellInput>,
  call: OpenCodeCall,
): Effect.fn.Return<boolean | undefined> {
  let reached = false
  const exit = yield* intercepting(host, Effect.exit(execute({ command: ":" }, call)), () => {
    reached = true
    return Effect.die("The trial is over.")
  })
  return reached || (exit._tag === "Success" ? false : undefined)
})

/** Fails as the built-in tool would, unless that would have run the command. */
const dryRun = Effect.fnUntraced(function* (
  host: OpenCode,
  execute: Execute<ShellInput>,
  input: ShellInput,
  call: OpenCodeCall,
): Effect.fn.Return<ApprovedInvocation, OpenCodeError> {
  // The host's spawn would throw on it, and the tool would then never return.
  if (input.command.includes("\0")) return yield* new ToolError({ message: "A command cannot hold a NUL character." })
  let seen: { readonly invocation: ShellInvocation; readonly shell: string } | undefined
  const replaceShell = (invocation: ShellInvocation): Effect.Effect<void> =>
    Effect.sync(() => {
      seen = { invocation, shell: invocation.shell }
      // The shell keeps its name, since the host picks its parser by that. The field is made read-only, so that a
      // plugin which loads at this moment cannot put a real shell back.
      const value = join(`/effect-custody-dry-run-${randomUUID()}`, basename(seen.shell))
      Object.defineProperty(invocation, "shell", { value, writable: false })
    })
  const failure = yield* intercepting(host, execute(input, call), replaceShell).pipe(
    Effect.as(new ToolError({ message: "The host ran the command itself, outside custody." })),
    Effect.catch(Effect.succeed),
  )
  return seen !== undefined && Predicate.isTagged(innermost(failure), "AppProcessError")
    ? { ...seen.invocation, shell: seen.shell }
    : yield* Effect.fail(failure)
})

/** The host's own check of a command. */
export interface CommandCheck {
  /** False if a plugin before this one has replaced `shell`, so that the host's check cannot be reached. */
  readonly isUsable: (call: OpenCodeCall) => Effect.Effect<boolean>
  /** Gives what the built-in `shell` would have spawned for this input, or fails as it would have. */
  readonly command: (input: ShellInput, call: OpenCodeCall) => Effect.Effect<ApprovedInvocation, OpenCodeError>
}

const replaced =
  "Another plugin has replaced the shell tool, so this command's permissions cannot be checked. " +
  "Use shell, or ask the user to list effect-custody first in plugins."

export const makeCommandCheck = (host: OpenCode, execute: Execute<ShellInput>): CommandCheck => {
  let builtIn: boolean | undefined
  const isUsable = Effect.fnUntraced(function* (call: OpenCodeCall) {
    builtIn ??= yield* isBuiltIn(host, execute, call)
    return builtIn === true
  })
  const command = Effect.fnUntraced(function* (input: ShellInput, call: OpenCodeCall) {
    return yield* (yield* isUsable(call)) ? dryRun(host, execute, input, call) : new ToolError({ message: replaced })
  })
  return { isUsable, command }
}
