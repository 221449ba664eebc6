import { Effect, type Scope } from "effect"
import type { CommandOptions, Job, StartError } from "../../../core/src/index.ts"
import { commandOptions, keyOf } from "../launch.ts"
import type { Approved } from "../permission/rehearse.ts"
import type { Desk } from "./tool.ts"

/**
 * The service adopts a job's leftovers at once, but the model learns their id only from the call's result. So a call
 * that fails stops them, like the job itself. The finalizer comes before the job's, and so runs once that has ended.
 */
const withLeftovers = Effect.fnUntraced(function* (
  start: Effect.Effect<Job, StartError, Scope.Scope>,
  { terminals, ledger }: Desk,
): Effect.fn.Return<Job, StartError, Scope.Scope> {
  let job: Job | undefined
  const stopLeftovers = Effect.gen(function* () {
    const info = yield* job?.info ?? Effect.undefined
    if (job === undefined || info?.status === "running" || info?.detached === true) return
    const heir = (yield* job.wait).leftovers.find(({ jobId }) => jobId !== undefined)?.jobId
    if (heir === undefined) return
    const leftovers = yield* terminals.get(heir)
    ledger.of(yield* leftovers.info).toldOfEnd = true
    yield* leftovers.stop()
  })
  yield* Effect.addFinalizer((exit) => (exit._tag === "Success" ? Effect.void : Effect.ignore(stopLeftovers)))
  return yield* Effect.uninterruptibleMask((restore) => Effect.map(restore(start), (started) => (job = started)))
})

/** Starts a command that ends with the call. */
export const startForeground = (approved: Approved, desk: Desk): Effect.Effect<Job, StartError, Scope.Scope> => {
  const options = commandOptions(approved, desk.options, desk.call)
  return withLeftovers(desk.shell.start(approved.command, { ...options, stdin: "" }), desk)
}

/** Starts a terminal, which is the call's until the call succeeds, and then the session's. */
export const startTerminal = (
  approved: Approved,
  extra: Pick<CommandOptions, "name" | "pty" | "stdin">,
  desk: Desk,
): Effect.Effect<Job, StartError, Scope.Scope> => {
  const options = { ...commandOptions(approved, desk.options, desk.call), ...extra, key: keyOf(desk.call) }
  return Effect.tap(withLeftovers(desk.terminals.start(approved.command, options), desk), (job) => job.detachOnSuccess)
}
