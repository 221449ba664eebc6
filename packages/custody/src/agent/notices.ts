// What a session is told of its terminals outside tool calls.
import { Effect, Predicate, Stream } from "effect"
import type { JobInfo } from "../model/Result.ts"
import type { Notice } from "../model/listing.ts"
import type { Calls } from "./Calls.ts"
import { Waking } from "./host.ts"
import { brief, farewellOf, keptFarewellOf, labelOf, noticeOf, stateOf, wordOn } from "./wording.ts"
import { ToolContext } from "./ToolContext.ts"

/**
 * The model is a subscriber of its own, so it still gets the notice of an ending that another plugin has waited for.
 */
const model = { subscriber: "model" }

/** Says whether the model has yet to hear of this terminal's ending, and counts it as told from now on. */
export const takeNotice = Effect.fnUntraced(function* (id: string): Effect.fn.Return<boolean, never, ToolContext> {
  const { terminals } = yield* ToolContext
  const isNews = (yield* terminals.notices(model)).some(({ info }) => info.id === id)
  if (isNews) yield* terminals.acknowledge(id, model)
  return isNews
})

/** Tells of an ending, unless a reply has done so. */
const announce = Effect.fnUntraced(
  function* (session: string, { info: { id, error }, tail }: Notice) {
    const [{ terminals }, wake] = [yield* ToolContext, yield* Waking]
    if (error?.reason === "LinkLost" || !(yield* takeNotice(id))) return
    const job = yield* terminals.get(id)
    const info = yield* job.info
    if (!info.detached) return
    const description = `${brief(info.command)} ${stateOf(info)}`
    yield* wake({ session, text: noticeOf(yield* job.wait, tail), description, resume: true })
  },
  Effect.catchIf(Predicate.isTagged("JobNotFound"), () => Effect.void),
  Effect.ignore({ log: "Warn" }),
)

/** Wakes a session once for each of its terminals that ends without its having been told. */
export const announceEndings = (calls: Calls): Effect.Effect<void, never, ToolContext | Waking> =>
  ToolContext.use(({ terminals, positions }) => {
    const inTime = (notice: Notice): Effect.Effect<void, never, ToolContext | Waking> => {
      const session = positions.lastVisitor(notice.info)
      // A running call may be about to report this ending itself, or to give the job up.
      return session === undefined ? Effect.void : Effect.andThen(calls.settled(session), announce(session, notice))
    }
    return Stream.runDrain(
      Stream.mapEffect(terminals.endings(model), inTime, { concurrency: "unbounded", unordered: true }),
    )
  })

/**
 * Announces the session's endings so far. A terminal that is not yet detached is skipped, since the call that started
 * it reports it.
 */
export const announceSoFar = Effect.fnUntraced(function* (
  session: string,
): Effect.fn.Return<void, never, ToolContext | Waking> {
  const { terminals, positions } = yield* ToolContext
  const detached = new Set(terminals.snapshot().flatMap(({ id, detached }) => (detached ? [id] : [])))
  for (const notice of yield* terminals.notices(model)) {
    if (detached.has(notice.info.id) && positions.lastVisitor(notice.info) === session) yield* announce(session, notice)
  }
})

/** Stops and forgets a session's terminals, and tells nobody. */
export const endSession = Effect.fnUntraced(
  function* (owner: string) {
    const { terminals } = yield* ToolContext
    for (const { id } of terminals.snapshot({ owner })) yield* terminals.acknowledge(id, model)
    yield* terminals.stop({ owner }, model)
    yield* Effect.forEach(terminals.snapshot({ owner }), ({ id }) => terminals.remove(id))
  },
  Effect.ignore({ log: "Warn" }),
)

/** Tells of a terminal that was lost with the link to the daemon. Its notice was lost too, so `announce` skips it. */
export const announceLoss = (info: JobInfo): Effect.Effect<void, never, ToolContext | Waking> =>
  Effect.gen(function* () {
    const [{ positions }, wake] = [yield* ToolContext, yield* Waking]
    const session = positions.lastVisitor(info)
    if (session === undefined || !info.detached || info.error?.reason !== "LinkLost") return
    const text = wordOn(info, `Terminal ${labelOf(info)} ${stateOf(info)}.`, { Command: brief(info.command) })
    yield* wake({ session, text, description: `${brief(info.command)} ${stateOf(info)}`, resume: true })
  }).pipe(Effect.ignore({ log: "Warn" }))

/**
 * When the agent closes, tells each session what becomes of its running terminals, because the notice that it was
 * promised will not come. The message waits for the session's next turn.
 */
export const sayFarewell: Effect.Effect<void, never, ToolContext | Waking> = Effect.gen(function* () {
  const [{ terminals, positions, settings }, wake] = [yield* ToolContext, yield* Waking]
  const { keepForMs = 0 } = settings
  const tell = (info: JobInfo): Effect.Effect<unknown> => {
    const session = positions.lastVisitor(info)
    const [text, fate] =
      keepForMs > 0 ? [keptFarewellOf(info, keepForMs), "left running"] : [farewellOf(info), "stopped"]
    const description = `Terminal ${labelOf(info)} was ${fate}`
    return session === undefined ? Effect.void : Effect.ignoreCause(wake({ session, text, description, resume: false }))
  }
  yield* Effect.forEach(
    terminals.snapshot().filter(({ status, detached }) => status === "running" && detached),
    tell,
  )
}).pipe(Effect.interruptible, Effect.timeoutOption("1 second"), Effect.asVoid)
