// Reuses the host's own permission check, which plugins cannot call, by rehearsing: the built-in `shell` tool is run
// on the command with a shell that does not exist. It runs the other plugins' hooks, parses the command, applies the
// rules and asks the user, all as usual. Only if all that passes does it try to spawn, and so fail in a way of its own.
import { randomUUID } from "node:crypto"
import { basename, join } from "node:path"
import { Context, Effect, Predicate } from "effect"
import { ToolError } from "../../../agent/ToolError.ts"
import type { Call, Execute, Host, HostError, Invocation, ShellInput } from "../host.ts"

/** What the host would have spawned. Having one is the proof that the user's rules allow it. */
export type Approved = Readonly<Invocation>

/** Tells the hook of one rehearsal from those of others, and from the commands that the user runs. */
const Rehearsal = Context.Reference<object | undefined>("effect-custody/Rehearsal", { defaultValue: () => undefined })

/** The hook is registered anew each time, so that it comes after every other plugin's and has the last word. */
const intercepting = <A, E>(
  host: Host,
  effect: Effect.Effect<A, E>,
  hook: (invocation: Invocation) => Effect.Effect<void>,
): Effect.Effect<A, E> =>
  host.shell
    .hook("create.before", (invocation) => Rehearsal.use((own) => (own === hook ? hook(invocation) : Effect.void)))
    .pipe(Effect.andThen(Effect.provideService(effect, Rehearsal, hook)), Effect.scoped)

/** The host wraps a tool's errors, each in the `error` of the next. */
const innermost = (error: unknown): unknown =>
  Predicate.hasProperty(error, "error") && error.error !== undefined ? innermost(error.error) : error

/** Whether the host refused a command only because it could not parse it. */
export const isUnparsed = (error: HostError): boolean => {
  const cause = innermost(error)
  return cause instanceof Error && cause.message.startsWith("Portable shell scanner cannot analyze")
}

/**
 * Whether `execute` reaches the built-in tool. If another plugin has put its own there, a rehearsal would really run
 * its command, so this tries with one that does nothing, and calls it off before the user could be asked. A trial that
 * fails on the way tells nothing for next time, and gives `undefined`.
 */
export const isBuiltIn = Effect.fnUntraced(function* (
  host: Host,
  execute: Execute<ShellInput>,
  call: Call,
): Effect.fn.Return<boolean | undefined> {
  let reached = false
  const exit = yield* intercepting(host, Effect.exit(execute({ command: ":" }, call)), () => {
    reached = true
    return Effect.die("The trial is over.")
  })
  return reached || (exit._tag === "Success" ? false : undefined)
})

/** Fails as the built-in tool would, unless that would have run the command. */
export const rehearse = Effect.fnUntraced(function* (
  host: Host,
  execute: Execute<ShellInput>,
  input: ShellInput,
  call: Call,
): Effect.fn.Return<Approved, HostError> {
  // The host's spawn would throw on it, and the tool would then never return.
  if (input.command.includes("\0")) return yield* new ToolError({ message: "A command cannot hold a NUL character." })
  let seen: { readonly invocation: Invocation; readonly shell: string } | undefined
  const disarm = (invocation: Invocation): Effect.Effect<void> =>
    Effect.sync(() => {
      seen = { invocation, shell: invocation.shell }
      // The name stays, since the host picks its grammar by it. Read-only, in case a plugin loads just now.
      const value = join(`/effect-custody-rehearsal-${randomUUID()}`, basename(seen.shell))
      Object.defineProperty(invocation, "shell", { value, writable: false })
    })
  const failure = yield* intercepting(host, execute(input, call), disarm).pipe(
    Effect.as(new ToolError({ message: "The host ran the command itself, outside custody." })),
    Effect.catch(Effect.succeed),
  )
  return seen !== undefined && Predicate.isTagged(innermost(failure), "AppProcessError")
    ? { ...seen.invocation, shell: seen.shell }
    : yield* Effect.fail(failure)
})
