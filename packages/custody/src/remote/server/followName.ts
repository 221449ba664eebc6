// The logs of the jobs that have one name, one after the other. Each job is held from its start until its log has been
// sent, so none is missed, however soon it ends or is forgotten.
import { Effect, Predicate, type Scope, Stream } from "../../effect.ts"
import type { Entry } from "../../job/Entry.ts"
import type { Runtime } from "../../job/Runtime.ts"
import { Condition } from "../../model/Condition.ts"
import type { InvalidOptions } from "../../model/errors.ts"
import type { JobEvent } from "../../model/listing.ts"
import type { Followed } from "../wire/viewerCalls.ts"
import { logOf, type LogRequest } from "./logs.ts"

export interface NameFollower {
  /** It ends when the layer closes. */
  readonly stream: Stream.Stream<Followed, InvalidOptions>
  /** Waits until the viewer has all of every job that has ended. */
  readonly caughtUp: Effect.Effect<void>
}

/** A viewer that does not read makes its host hold no more jobs than this. */
const mostWaiting = 100

/** `lines` applies only to the first job. */
export const followName = Effect.fnUntraced(function* (
  { registry, service }: Runtime,
  first: Entry,
  { asText, lines }: Omit<LogRequest, "follow">,
): Effect.fn.Return<NameFollower, never, Scope.Scope> {
  const changed = new Condition()
  const withName = (): ReadonlyArray<Entry> =>
    registry.entries().filter(({ plan }) => plan.name === first.plan.name && plan.owner === first.plan.owner)
  /** The first is being sent. A job is added when it starts, or fails to. */
  const unsent: Array<Entry> = []
  let skipped = 0

  const listener = (event: JobEvent | undefined): void => {
    const isNew = event?._tag === "Started" || (event?._tag === "Ended" && event.info.pid === undefined)
    if (isNew) unsent.push(...withName().filter(({ id }) => id === event.info.id))
    if (unsent.length > 1 + mostWaiting) skipped += unsent.splice(1, 1).length
    changed.fire()
  }
  yield* Effect.acquireRelease(
    Effect.sync(() => {
      const known = withName()
      unsent.push(...known.slice(Math.max(0, known.indexOf(first))).filter(({ state }) => state.live || state.isEnded))
      registry.allEvents.listeners.add(listener)
    }),
    () => Effect.sync(() => [registry.allEvents.listeners.delete(listener), unsent.splice(0), changed.fire()]),
  )

  const eventsOf = (entry: Entry): Stream.Stream<Followed, InvalidOptions> => {
    const { live, result } = entry.state
    const began: Followed = { _tag: "Began", info: entry.info, skipped }
    skipped = 0
    const log = live ? logOf(live, { asText, follow: true, lines: entry === first ? lines : undefined }) : Stream.empty
    return Stream.make(began).pipe(
      Stream.concat(Stream.map(log, (data): Followed => ({ _tag: "Output", data }))),
      Stream.concat(Stream.fromEffect(Effect.map(result, (): Followed => ({ _tag: "Ended", info: entry.info })))),
      Stream.onEnd(Effect.sync(() => [unsent.shift(), changed.fire()])),
    )
  }
  const next = Effect.map(
    changed.until(() => unsent.length > 0 || service.lease.isClosing),
    () => unsent[0],
  )
  return {
    stream: Stream.fromEffectRepeat(next).pipe(Stream.takeWhile(Predicate.isNotUndefined), Stream.flatMap(eventsOf)),
    caughtUp: changed.until(() => !unsent.some(({ state }) => state.isEnded)),
  }
})
