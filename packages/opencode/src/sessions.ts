// What passes between a session and its terminals outside tool calls.
import { Effect, Predicate, Stream } from "effect"
import type { JobInfo } from "effect-custody"
import type { Calls } from "./Calls.ts"
import type { Custody } from "./Custody.ts"
import { brief, labelOf, noticeOf, stateOf } from "./wording.ts"

const tailLines = 20
const tailCharacters = 4096

/** Wakes a session once for each of its terminals that ends without its having been told. */
export const announceEndings = ({ host, terminals, cursors }: Custody, calls: Calls): Effect.Effect<void> => {
  const announce = Effect.fnUntraced(
    function* (id: string, sessionID: string) {
      // A running call may be about to report this ending itself, or to give the job up.
      yield* calls.settled(sessionID)
      const job = yield* terminals.get(id)
      const info = yield* job.info
      const place = cursors.of(info)
      if (place.toldOfEnd || !info.detached) return
      place.toldOfEnd = true
      const tail = (yield* job.tail(tailLines)).text.slice(-tailCharacters).toWellFormed()
      const description = `${brief(info.command)} ${stateOf(info)}`
      yield* host.session.synthetic({ sessionID, text: noticeOf(yield* job.wait, tail), description, resume: true })
    },
    Effect.catchIf(Predicate.isTagged("JobNotFound"), () => Effect.void),
    Effect.ignore({ log: "Warn" }),
  )
  // Not `terminals.endings`: that drops a notice once anyone has the ending, and here that may be another plugin.
  return terminals.events.pipe(
    Stream.mapEffect(
      ({ _tag, info: { id, owner } }) => {
        if (_tag === "Removed") cursors.forget(id)
        if (_tag !== "Ended" || owner === undefined) return Effect.void
        return Effect.andThen(announce(id, owner), terminals.acknowledge(id))
      },
      { concurrency: "unbounded", unordered: true },
    ),
    Stream.runDrain,
  )
}

/** Stops and forgets the terminals of each session that is deleted. */
export const followDeletions = ({ host, terminals, cursors }: Custody): Effect.Effect<void> => {
  const clear = Effect.fnUntraced(
    function* (owner: string) {
      for (const info of terminals.snapshot({ owner })) cursors.of(info).toldOfEnd = true
      yield* terminals.stop({ owner })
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
