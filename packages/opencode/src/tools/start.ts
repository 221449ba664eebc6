import { Effect, type Scope } from "effect"
import type { CommandOptions, Job, StartError } from "effect-custody"
import { commandOptions, keyOf } from "../launch.ts"
import type { Approved } from "../permission/rehearse.ts"
import type { ToolContext } from "./tool.ts"

/**
 * The service adopts a job's leftovers at once, but the model learns their id only from the call's result. So a call
 * that fails stops them, like the job itself. The finalizer comes before the job's, and so runs once that has ended.
 */
const withLeftovers = Effect.fnUntraced(function* (
  start: Effect.Effect<Job, StartError, Scope.Scope>,
  { terminals, cursors }: ToolContext,
): Effect.fn.Return<Job, StartError, Scope.Scope> {
  let job: Job | undefined
  const stopLeftovers = Effect.gen(function* () {
    const info = yield* job?.info ?? Effect.undefined
    if (job === undefined || info?.status === "running" || info?.detached === true) return
    const heir = (yield* job.wait).leftovers.find(({ jobId }) => jobId !== undefined)?.jobId
    if (heir === undefined) return
    const leftovers = yield* terminals.get(heir)
    cursors.of(yield* leftovers.info).toldOfEnd = true
    yield* leftovers.stop()
  })
  yield* Effect.addFinalizer((exit) => (exit._tag === "Success" ? Effect.void : Effect.ignore(stopLeftovers)))
  return yield* Effect.uninterruptibleMask((restore) => Effect.map(restore(start), (started) => (job = started)))
})

/** Starts a command that ends with the call. */
export const startForeground = (
  approved: Approved,
  context: ToolContext,
): Effect.Effect<Job, StartError, Scope.Scope> => {
  const options = commandOptions(approved, context.options, context.call)
  return withLeftovers(context.shell.start(approved.command, { ...options, stdin: "" }), context)
}

/** Starts a terminal, which is the call's until the call succeeds, and then the session's. */
export const startTerminal = (
  approved: Approved,
  extra: Pick<CommandOptions, "name" | "pty" | "stdin">,
  context: ToolContext,
): Effect.Effect<Job, StartError, Scope.Scope> => {
  const options = { ...commandOptions(approved, context.options, context.call), ...extra, key: keyOf(context.call) }
  return Effect.tap(
    withLeftovers(context.terminals.start(approved.command, options), context),
    (job) => job.detachOnSuccess,
  )
}
