import { Context, Effect, FiberMap, Option, type Scope, Stream } from "effect"
import { Jobs } from "../Jobs.ts"
import { PtyCapture } from "../PtyCapture.ts"
import { Shell } from "../Shell.ts"
import { TerminalManager } from "../TerminalManager.ts"
import { makeCalls } from "./Calls.ts"
import { type UserControls, makeUserControls } from "./UserControls.ts"
import { fit, howManyFit } from "./fit.ts"
import { type Failure, type Message, type Permission, type Progress, Session, Waking } from "./host.ts"
import { announceEndings, announceLoss, announceSoFar, endSession, sayFarewell } from "./notices.ts"
import { Keyboards } from "./Keyboards.ts"
import { ReadPositions } from "./ReadPositions.ts"
import type { Reply, Tool } from "./tools/tool.ts"
import { type Settings, ToolContext } from "./ToolContext.ts"

/** Runs the tools for all sessions of one project. */
export interface Agent {
  /** Runs one tool call. The jobs that it starts are stopped if it fails, and pass to the session if it succeeds. */
  readonly call: <Input>(
    tool: Tool<Input>,
    input: Input,
  ) => Effect.Effect<Reply, Failure, Session | Permission | Progress>
  /** Stops and forgets the terminals of a session that has ended or was deleted. */
  readonly endSession: (session: string) => Effect.Effect<void>
  readonly controls: UserControls
}

/**
 * Makes an agent, which wakes sessions if the context has `Waking`. When the scope closes, running calls fail, and each
 * session is told what becomes of its terminals.
 */
export const makeAgent = Effect.fnUntraced(function* (
  settings: Omit<Settings, "wakes">,
): Effect.fn.Return<Agent, never, Jobs | Shell | TerminalManager | Scope.Scope> {
  const waking = Option.getOrUndefined(yield* Effect.serviceOption(Waking))
  const [jobs, terminals] = [yield* Effect.context<Jobs>(), yield* TerminalManager]
  const keepsTerminals = (settings.keepForMs ?? 0) > 0
  // This uses `list`, because a remote `snapshot` has each cursor only as it was at the job's last event.
  const inherited = keepsTerminals ? yield* Jobs.use(({ list }) => list()) : []
  const [positions, keyboards] = [new ReadPositions(inherited), new Keyboards(inherited)]
  /** In a host that cannot wake a session: the messages that wait to be added to each session's next reply. */
  const mail = new Map<string, ReadonlyArray<string>>()
  const keep = ({ session, text }: Message): Effect.Effect<unknown> =>
    Effect.sync(() => mail.set(session, [...(mail.get(session) ?? []), text]))
  const controls = yield* Effect.provideService(makeUserControls(positions, keyboards), Waking, waking ?? keep)
  const shared = Context.make(ToolContext, {
    settings: { ...settings, wakes: waking !== undefined },
    shell: yield* Shell,
    terminals,
    approving: (paths) => Effect.provide(PtyCapture.approving(paths), jobs),
    positions,
    keyboards,
    controls,
    watches: yield* FiberMap.make<string>(),
  }).pipe(Context.add(Waking, waking ?? keep))

  yield* Effect.addFinalizer(() => Effect.provide(sayFarewell, shared))
  const calls = yield* makeCalls(keepsTerminals)
  if (waking !== undefined)
    yield* Effect.forkScoped(Effect.provide(announceEndings(calls), shared), { startImmediately: true })
  const tidy = Stream.runForEach(terminals.events, ({ _tag, info }) =>
    _tag === "Ended"
      ? Effect.andThen(controls.withdraw(info.id), announceLoss(info))
      : Effect.sync(() => {
          if (_tag !== "Removed") return
          positions.forget(info.id)
          keyboards.forget(info.id)
        }),
  )
  yield* Effect.forkScoped(Effect.provide(tidy, shared), { startImmediately: true })

  const withMail = Effect.fnUntraced(function* (reply: Reply) {
    const { id } = yield* Session
    yield* announceSoFar(id)
    const unread = [...(mail.get(id) ?? [])]
    const given = unread.splice(0, howManyFit(unread, settings.outputBytes))
    mail.set(id, unread)
    const rest = unread.length === 0 ? [] : [`${unread.length} more notices will come with later results.`]
    return { ...reply, notes: [...(reply.notes ?? []), ...given, ...rest] }
  })

  return {
    call: (tool, input) =>
      calls.run(tool.handle(input)).pipe(
        Effect.map((reply) => fit(reply, settings.outputBytes)),
        Effect.flatMap(waking === undefined ? withMail : Effect.succeed),
        Effect.provide(shared),
      ),
    endSession: (session) =>
      Effect.provide(endSession(session), shared).pipe(Effect.andThen(Effect.sync(() => void mail.delete(session)))),
    controls,
  }
})
