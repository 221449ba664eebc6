// The tool calls that are running.
import { Deferred, Effect, Exit, type Scope, Stream, SubscriptionRef } from "../effect.ts"
import { AgentSession, ToolError, type ToolFailure } from "./host.ts"

export interface Calls {
  /** Runs a call in a scope of its own, which owns its jobs until it succeeds. Unloading ends it with an error. */
  readonly run: <A, R>(
    body: Effect.Effect<A, ToolFailure, R>,
  ) => Effect.Effect<A, ToolFailure, Exclude<R, Scope.Scope> | AgentSession>
  /**
   * Waits until the session has no call running. By then, any ending that a call was going to report has been reported.
   */
  readonly settled: (session: string) => Effect.Effect<void>
}

export const makeCalls = Effect.fnUntraced(function* (
  keepsTerminals: boolean,
): Effect.fn.Return<Calls, never, Scope.Scope> {
  const running = yield* SubscriptionRef.make<ReadonlyArray<{ readonly session: string }>>([])
  const unloaded = yield* Deferred.make<never, ToolError>()
  const stopped = keepsTerminals
    ? "ended this call, but not the terminals of earlier calls"
    : "stopped this command and every terminal"
  const message = `The effect-custody plugin was unloaded, which ${stopped}. Try the call again.`
  // A host need not interrupt the tools of a plugin that it unloads.
  yield* Effect.addFinalizer(() => Deferred.done(unloaded, Exit.fail(new ToolError({ message }))))

  return {
    run: (body) =>
      Effect.acquireUseRelease(
        Effect.tap(
          AgentSession.useSync(({ id }) => ({ session: id })),
          (call) => SubscriptionRef.update(running, (calls) => [...calls, call]),
        ),
        () => Effect.scoped(Effect.raceFirst(Deferred.await(unloaded), body)),
        (call) => SubscriptionRef.update(running, (calls) => calls.filter((other) => other !== call)),
      ),
    settled: (session) =>
      SubscriptionRef.changes(running).pipe(
        Stream.takeWhile((calls) => calls.some((call) => call.session === session)),
        Stream.runDrain,
      ),
  }
})
