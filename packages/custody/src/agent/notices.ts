// What a session is told of its terminals outside tool calls.
import { Effect, Predicate, Stream } from "../effect.ts"
import type { JobInfo } from "../model/Result.ts"
import type { Notice } from "../model/listing.ts"
import type { Calls } from "./Calls.ts"
import { brief, keptAtUnload, labelOf, messageAbout, noticeOf, stateOf, stoppedAtUnload } from "./describe.ts"
import { ToolContext } from "./ToolContext.ts"

/**
 * The model is a subscriber of its own, so it still gets the notice of an ending that another plugin has waited for.
 */
const model = { subscriber: "model" }

/** Says whether the model has yet to hear of this terminal's ending, and counts it as told from now on. */
export const takeNotice = Effect.fnUntraced(function* (id: string): Effect.fn.Return<boolean, never, ToolContext> {
  const { terminals } = yield* ToolContext
  const isUnreported = (yield* terminals.notices(model)).some(({ info }) => info.id === id)
  if (isUnreported) yield* terminals.acknowledge(id, model)
  return isUnreported
})

/** A terminal whose ending a session was promised a notice of. */
export interface AwaitedEnding {
  readonly info: JobInfo
  readonly session: string
}

export const awaitedEndings: Effect.Effect<ReadonlyArray<AwaitedEnding>, never, ToolContext> = Effect.gen(function* () {
  const { terminals, states } = yield* ToolContext
  const detached = terminals.snapshot().filter(({ detached }) => detached)
  const unreported = detached.every(({ status }) => status === "running") ? [] : yield* terminals.notices(model)
  const isAwaited = ({ id, status, error }: JobInfo): boolean =>
    status === "running" || (error?.reason !== "LinkLost" && unreported.some(({ info }) => info.id === id))
  return detached.filter(isAwaited).flatMap((info) => {
    const session = states.sessionToNotify(info)
    return session === undefined ? [] : [{ info, session }]
  })
})

/** Tells the session that a terminal has ended, unless a reply has already told it. */
const announce = Effect.fnUntraced(
  function* (session: string, { info: { id, error } }: Notice) {
    const { terminals, wake } = yield* ToolContext
    if (error?.reason === "LinkLost" || !(yield* takeNotice(id))) return
    const job = yield* terminals.get(id)
    const info = yield* job.info
    if (!info.detached) return
    const description = `${brief(info.command)} ${stateOf(info)}`
    yield* wake({ session, text: noticeOf(yield* job.wait), description, resume: true })
  },
  Effect.catchIf(Predicate.isTagged("JobNotFound"), () => Effect.void),
  Effect.ignore({ log: "Warn" }),
)

/** Wakes a session once for each of its terminals that ends, unless a reply tells it first. */
export const announceEndings = (calls: Calls): Effect.Effect<void, never, ToolContext> =>
  ToolContext.use(({ terminals, states }) => {
    const announceAfterCalls = (notice: Notice): Effect.Effect<void, never, ToolContext> => {
      const session = states.sessionToNotify(notice.info)
      // A running call may be about to report this ending itself, or to fail and so stop the job.
      return session === undefined ? Effect.void : Effect.andThen(calls.settled(session), announce(session, notice))
    }
    return Stream.runDrain(
      Stream.mapEffect(terminals.endings(model), announceAfterCalls, { concurrency: "unbounded", unordered: true }),
    )
  })

/**
 * Announces the session's endings so far. A terminal that is not yet detached is skipped, since the call that started
 * it reports it.
 */
export const announceSoFar = Effect.fnUntraced(function* (session: string): Effect.fn.Return<void, never, ToolContext> {
  const { terminals, states } = yield* ToolContext
  const detached = new Set(terminals.snapshot().flatMap(({ id, detached }) => (detached ? [id] : [])))
  for (const notice of yield* terminals.notices(model)) {
    if (detached.has(notice.info.id) && states.sessionToNotify(notice.info) === session)
      yield* announce(session, notice)
  }
})

/** Stops and removes a session's terminals, without any notice to the model. */
export const endSession = Effect.fnUntraced(
  function* (owner: string) {
    const { terminals } = yield* ToolContext
    for (const { id } of terminals.snapshot({ owner })) yield* terminals.acknowledge(id, model)
    yield* terminals.stop({ owner }, model)
    yield* Effect.forEach(terminals.snapshot({ owner }), ({ id }) => terminals.remove(id))
  },
  Effect.ignore({ log: "Warn" }),
)

/** Tells the session that a terminal was lost with the link to the daemon. No notice comes for such an ending. */
export const announceLoss = (info: JobInfo): Effect.Effect<void, never, ToolContext> =>
  Effect.gen(function* () {
    const { states, wake } = yield* ToolContext
    const session = states.sessionToNotify(info)
    if (session === undefined || !info.detached || info.error?.reason !== "LinkLost") return
    const text = messageAbout(info, `Terminal ${labelOf(info)} ${stateOf(info)}.`, { Command: brief(info.command) })
    yield* wake({ session, text, description: `${brief(info.command)} ${stateOf(info)}`, resume: true })
  }).pipe(Effect.ignore({ log: "Warn" }))

/**
 * When the agent closes, tells each session what becomes of its running terminals, because the notice that it was
 * promised will not come. The message waits for the session's next turn.
 */
export const announceUnload: Effect.Effect<void, never, ToolContext> = Effect.gen(function* () {
  const { terminals, states, settings, wake } = yield* ToolContext
  const { keepForMs = 0 } = settings
  const tell = (info: JobInfo): Effect.Effect<unknown> => {
    const session = states.sessionToNotify(info)
    const text = keepForMs > 0 ? keptAtUnload(info, keepForMs) : stoppedAtUnload(info)
    const description = `Terminal ${labelOf(info)} was ${keepForMs > 0 ? "left running" : "stopped"}`
    return session === undefined ? Effect.void : Effect.ignoreCause(wake({ session, text, description, resume: false }))
  }
  yield* Effect.forEach(
    terminals.snapshot().filter(({ status, detached }) => status === "running" && detached),
    tell,
  )
}).pipe(Effect.interruptible, Effect.timeoutOption("1 second"), Effect.asVoid)
