import { Context, Effect, FiberMap, type Scope, Stream } from "effect"
import { type Jobs, PtyCapture, Shell, TerminalManager } from "effect-custody"
import { makeCalls } from "./Calls.ts"
import { type Desk, makeDesk } from "./Desk.ts"
import { type Failure, type Permission, type Progress, type Session, Waking } from "./host.ts"
import { announceEndings, endSession, sayFarewell } from "./notices.ts"
import { Places } from "./Places.ts"
import type { Reply, Tool } from "./tools/tool.ts"
import { type Settings, Workbench } from "./Workbench.ts"

/** The tools at work for the sessions of one project. */
export interface Agent {
  /** What a call starts is the call's until it succeeds, and then the session's. */
  readonly call: <Input>(
    tool: Tool<Input>,
    input: Input,
  ) => Effect.Effect<Reply, Failure, Session | Permission | Progress>
  /** Stops and forgets the terminals of a session that is no more. */
  readonly endSession: (session: string) => Effect.Effect<void>
  readonly desk: Desk
}

/** When the scope closes, running calls fail, and each session is told which of its terminals are about to stop. */
export const makeAgent = Effect.fnUntraced(function* (
  settings: Settings,
): Effect.fn.Return<Agent, never, Jobs | Shell | TerminalManager | Waking | Scope.Scope> {
  const [jobs, terminals, places] = [yield* Effect.context<Jobs>(), yield* TerminalManager, new Places()]
  const desk = yield* makeDesk(places)
  const shared = Context.make(Workbench, {
    settings,
    shell: yield* Shell,
    terminals,
    approving: (paths) => Effect.provide(PtyCapture.approving(paths), jobs),
    places,
    desk,
    watches: yield* FiberMap.make<string>(),
  }).pipe(Context.add(Waking, yield* Waking))

  yield* Effect.addFinalizer(() => Effect.provide(sayFarewell, shared))
  const calls = yield* makeCalls
  yield* Effect.forkScoped(Effect.provide(announceEndings(calls), shared), { startImmediately: true })
  const tidy = Stream.runForEach(terminals.events, ({ _tag, info: { id } }) =>
    _tag === "Ended" ? desk.withdraw(id) : Effect.sync(() => _tag === "Removed" && places.forget(id)),
  )
  yield* Effect.forkScoped(tidy, { startImmediately: true })

  return {
    call: (tool, input) => Effect.provide(calls.run(tool.handle(input)), shared),
    endSession: (session) => Effect.provide(endSession(session), shared),
    desk,
  }
})
