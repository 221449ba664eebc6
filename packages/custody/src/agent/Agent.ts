import { Cause, Context, Effect, FiberMap, type Scope, Stream } from "../effect.ts"
import { internals, Jobs } from "../Jobs.ts"
import { PtyCapture } from "../PtyCapture.ts"
import { Shell } from "../Shell.ts"
import { TerminalManager } from "../TerminalManager.ts"
import { makeCalls } from "./Calls.ts"
import { makeUserControls, type UserControls } from "./UserControls.ts"
import {
  AgentSession,
  type Permission,
  type SessionMessage,
  type ToolFailure,
  type ToolProgress,
  type WakeSession,
} from "./host.ts"
import { decodeInput } from "./input.ts"
import {
  announceEndings,
  announceLoss,
  announceSoFar,
  announceUnload,
  type AwaitedEnding,
  awaitedEndings,
  endSession,
} from "./notices.ts"
import { TerminalStates } from "./TerminalStates.ts"
import { fit, howManyFit, type Reply } from "./Reply.ts"
import type { Tool } from "./tools/tool.ts"
import { type AgentSettings, ToolContext } from "./ToolContext.ts"

/** Runs the tools for all sessions of one project. */
export interface Agent {
  /** Runs one tool call. The jobs that it starts are stopped if it fails, and pass to the session if it succeeds. */
  readonly call: <Input>(
    tool: Tool<Input>,
    input: Input,
  ) => Effect.Effect<Reply, ToolFailure, AgentSession | Permission | ToolProgress>
  /** Stops and forgets the terminals of a session that has ended or was deleted. */
  readonly endSession: (session: string) => Effect.Effect<void>
  /** The terminals whose endings their sessions have yet to hear of. */
  readonly awaited: Effect.Effect<ReadonlyArray<AwaitedEnding>>
  readonly controls: UserControls
}

/**
 * Makes an agent. A host that can wake a session passes `hostWake`. When the scope closes, running calls fail,
 * and each session is told what becomes of its terminals.
 */
export const makeAgent = Effect.fnUntraced(function* (
  settings: Omit<AgentSettings, "wakes">,
  hostWake?: WakeSession,
): Effect.fn.Return<Agent, never, Jobs | Shell | TerminalManager | Scope.Scope> {
  const jobs = yield* Effect.context<Jobs>()
  const terminals = yield* TerminalManager
  const keepsTerminals = (settings.keepForMs ?? 0) > 0
  // This uses `list`, because a remote `snapshot` has each cursor only as it was at the job's last event.
  const states = new TerminalStates(keepsTerminals ? yield* Jobs.use(({ list }) => list()) : [])
  /** In a host that cannot wake a session, these messages wait to be added to each session's next reply. */
  const queued = new Map<string, ReadonlyArray<string>>()
  const enqueue = ({ session, text }: SessionMessage): Effect.Effect<unknown> =>
    Effect.sync(() => queued.set(session, [...(queued.get(session) ?? []), text]))
  const wake = hostWake ?? enqueue
  const controls = yield* makeUserControls(states, wake)
  const shared = Context.make(ToolContext, {
    settings: { ...settings, wakes: hostWake !== undefined },
    jobs: yield* internals,
    shell: yield* Shell,
    shellSessions: new Map(),
    terminals,
    approving: (paths) => Effect.provide(PtyCapture.approving(paths), jobs),
    states,
    keptCommands: [],
    controls,
    wake,
    backgroundWaits: yield* FiberMap.make<string>(),
  })

  yield* Effect.addFinalizer(() => Effect.provide(announceUnload, shared))
  const calls = yield* makeCalls(keepsTerminals)
  if (hostWake !== undefined)
    yield* Effect.forkScoped(Effect.provide(announceEndings(calls), shared), { startImmediately: true })
  const followTerminals = Stream.runForEach(terminals.events, ({ _tag, info }) => {
    if (_tag === "Ended") return Effect.andThen(controls.withdraw(info.id), announceLoss(info))
    return _tag === "Removed" ? Effect.sync(() => states.forget(info.id)) : Effect.void
  })
  yield* Effect.forkScoped(Effect.provide(followTerminals, shared), { startImmediately: true })

  const withQueued = Effect.fnUntraced(function* (reply: Reply) {
    const { id } = yield* AgentSession
    yield* announceSoFar(id)
    const unread = [...(queued.get(id) ?? [])]
    const given = unread.splice(0, howManyFit(unread, settings.outputBytes))
    queued.set(id, unread)
    const rest = unread.length === 0 ? [] : [`${unread.length} more notices will come with later results.`]
    return { ...reply, notes: [...(reply.notes ?? []), ...given, ...rest] }
  })

  return {
    call: (tool, input) =>
      calls.run(tool.handle(input)).pipe(
        Effect.map((reply) => fit(reply, settings.outputBytes)),
        Effect.flatMap(hostWake === undefined ? withQueued : Effect.succeed),
        Effect.provide(shared),
      ),
    endSession: (session) =>
      Effect.provide(endSession(session), shared).pipe(Effect.andThen(Effect.sync(() => void queued.delete(session)))),
    awaited: Effect.provide(awaitedEndings, shared),
    controls,
  }
})

/** Calls a tool with whatever the model sent, for a host whose failures are plain text. */
export const callWithInput = (
  agent: Agent,
  tool: Tool<unknown>,
  input: unknown,
): Effect.Effect<Reply, string, AgentSession | Permission | ToolProgress> =>
  decodeInput(tool, input).pipe(
    Effect.flatMap((decoded) => agent.call(tool, decoded)),
    Effect.mapError(({ message }) => message),
    Effect.catchDefect((defect) => Effect.andThen(Effect.logError(Cause.die(defect)), Effect.fail("The tool failed."))),
  )
