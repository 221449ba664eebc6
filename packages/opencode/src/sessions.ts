// What passes between a session and its terminals outside tool calls.
import { Effect, Predicate, Stream } from "effect"
import type { JobInfo, Notice } from "effect-custody"
import type { Calls } from "./Calls.ts"
import type { Custody } from "./Custody.ts"
import { brief, labelOf, noticeOf, stateOf } from "./wording.ts"

/** The model has its own place among the notices, so an ending that another plugin waits for still reaches it. */
const model = { subscriber: "model" }

/** Says whether the model has yet to hear of this terminal's ending, and counts it as told from now on. */
export const takeNotice = (terminals: Custody["terminals"], id: string): Effect.Effect<boolean> =>
  Effect.flatMap(terminals.notices(model), (notices) =>
    notices.some(({ info }) => info.id === id)
      ? Effect.as(terminals.acknowledge(id, model), true)
      : Effect.succeed(false),
  )

/** Wakes a session once for each of its terminals that ends without its having been told. */
export const announceEndings = ({ host, terminals }: Custody, calls: Calls): Effect.Effect<void> => {
  const announce = Effect.fnUntraced(
    function* ({ info: { id, owner: sessionID }, tail }: Notice) {
      if (sessionID === undefined) return
      // A running call may be about to report this ending itself, or to give the job up.
      yield* calls.settled(sessionID)
      if (!(yield* takeNotice(terminals, id))) return
      const job = yield* terminals.get(id)
      const info = yield* job.info
      if (!info.detached) return
      const description = `${brief(info.command)} ${stateOf(info)}`
      yield* host.session.synthetic({ sessionID, text: noticeOf(yield* job.wait, tail), description, resume: true })
    },
    Effect.catchIf(Predicate.isTagged("JobNotFound"), () => Effect.void),
    Effect.ignore({ log: "Warn" }),
  )
  return Stream.runDrain(
    Stream.mapEffect(terminals.endings(model), announce, { concurrency: "unbounded", unordered: true }),
  )
}

/** Forgets how far the model has read each terminal that is no longer remembered. */
export const forgetCursors = ({ terminals, cursors }: Custody): Effect.Effect<void> =>
  Stream.runForEach(terminals.events, ({ _tag, info }) =>
    Effect.sync(() => _tag === "Removed" && cursors.forget(info.id)),
  )

/** Stops and forgets the terminals of each session that is deleted. */
export const followDeletions = ({ host, terminals }: Custody): Effect.Effect<void> => {
  const clear = Effect.fnUntraced(
    function* (owner: string) {
      for (const { id } of terminals.snapshot({ owner })) yield* terminals.acknowledge(id, model)
      yield* terminals.stop({ owner }, model)
      yield* Effect.forEach(terminals.snapshot({ owner }), ({ id }) => terminals.remove(id))
    },
    Effect.ignore({ log: "Warn" }),
  )
  return host.event.subscribe({ types: ["session.deleted"] }).pipe(
    Stream.mapEffect(({ data }) => clear(data.sessionID), { concurrency: "unbounded", unordered: true }),
    Stream.runDrain,
    Effect.ignore({ log: "Error" }),
  )
}

/** Leaves word, for its next turn, with each session whose terminals an unloading stops: it was promised a notice. */
export const sayFarewell = ({ host, terminals }: Custody): Effect.Effect<void> => {
  const tell = (info: JobInfo): Effect.Effect<unknown> => {
    const description = `Terminal ${labelOf(info)} was stopped`
    const text = `Terminal ${info.id} was stopped, because the plugin that ran it was unloaded. Start it again if needed.`
    return info.owner === undefined
      ? Effect.void
      : Effect.ignoreCause(host.session.synthetic({ sessionID: info.owner, text, description, resume: false }))
  }
  return Effect.suspend(() =>
    Effect.forEach(
      terminals.snapshot().filter(({ status, detached }) => status === "running" && detached),
      tell,
    ),
  ).pipe(Effect.interruptible, Effect.timeoutOption("1 second"), Effect.asVoid)
}
