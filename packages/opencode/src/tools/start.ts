import { Effect, type Scope } from "effect"
import type { CommandOptions, Job, StartError } from "effect-custody"
import { commandOptions, keyOf } from "../launch.ts"
import type { Approved } from "../permission/rehearse.ts"
import type { ToolContext } from "./tool.ts"

/** Starts a command that ends with the call. */
export const startForeground = (
  approved: Approved,
  context: ToolContext,
): Effect.Effect<Job, StartError, Scope.Scope> => {
  const options = commandOptions(approved, context.options, context.call)
  return context.shell.start(approved.command, { ...options, stdin: "" })
}

/** Starts a terminal, which is the call's until the call succeeds, and then the session's. */
export const startTerminal = (
  approved: Approved,
  extra: Pick<CommandOptions, "name" | "pty" | "stdin">,
  context: ToolContext,
): Effect.Effect<Job, StartError, Scope.Scope> => {
  const options = { ...commandOptions(approved, context.options, context.call), ...extra, key: keyOf(context.call) }
  return Effect.tap(context.terminals.start(approved.command, options), (job) => job.detachOnSuccess)
}
