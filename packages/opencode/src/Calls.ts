// The tool calls that are running.
import { Deferred, Effect, Exit, type Scope, Stream, SubscriptionRef } from "effect"
import type { Call, HostError } from "./host.ts"
import { ToolError } from "./ToolError.ts"

export interface Calls {
  /** Runs a call in a scope of its own, which owns its jobs until it succeeds. Unloading ends it with an error. */
  readonly run: <A>(call: Call, body: Effect.Effect<A, HostError, Scope.Scope>) => Effect.Effect<A, HostError>
  /** Waits until the session has no call running, and so until all that its calls have to say has been said. */
  readonly settled: (sessionID: string) => Effect.Effect<void>
}

export const makeCalls: Effect.Effect<Calls, never, Scope.Scope> = Effect.gen(function* () {
  const running = yield* SubscriptionRef.make<ReadonlyArray<Call>>([])
  const unloaded = yield* Deferred.make<never, ToolError>()
  const message =
    "The effect-custody plugin was unloaded, which stopped this command and every terminal. Try the call again."
  // The host does not interrupt the tools of a plugin that it unloads.
  yield* Effect.addFinalizer(() => Deferred.done(unloaded, Exit.fail(new ToolError({ message }))))

  return {
    run: (call, body) =>
      Effect.acquireUseRelease(
        SubscriptionRef.update(running, (calls) => [...calls, call]),
        () => Effect.scoped(Effect.raceFirst(Deferred.await(unloaded), body)),
        () => SubscriptionRef.update(running, (calls) => calls.filter((other) => other !== call)),
      ),
    settled: (sessionID) =>
      SubscriptionRef.changes(running).pipe(
        Stream.takeWhile((calls) => calls.some((call) => call.sessionID === sessionID)),
        Stream.runDrain,
      ),
  }
})
