// The wait that a plan's `ready` makes part of a start or a restart.
import { Deferred, Effect, Struct } from "../../effect.ts"
import { conditionsIn, type ExpectError, type Ready, requestOf } from "../../model/waiting.ts"
import type { Entry, Live } from "../Entry.ts"
import { waitFailed } from "../wait/explain.ts"
import { waitFor } from "../wait/waitFor.ts"

const defaultTimeout = 60_000

/** A job is also quiet, or waits for input, before it has done anything. So those are looked at after the others. */
const rounds = [
  ["text", "screen", "port", "url"],
  ["quiet", "input", "prompt"],
] as const

const allHold = Effect.fnUntraced(function* (
  entry: Entry,
  live: Live,
  ready: Ready,
): Effect.fn.Return<void, ExpectError> {
  const request = requestOf({ ...ready, timeout: ready.timeout ?? defaultTimeout })
  const { portOwner, timeout = 0 } = request
  const { time } = entry.layer
  const began = time.now()
  for (const round of rounds) {
    const names = round.filter((name) => conditionsIn(request).includes(name))
    const left = Math.max(0, timeout - (time.now() - began))
    const answers = yield* Effect.forEach(
      names,
      (name) =>
        waitFor(entry, live, { ...Struct.pick(request, [name]), portOwner, timeout: left }, { isExpected: true }),
      { concurrency: "unbounded" },
    )
    const missed = answers.filter((answer) => answer.reason === "timeout" || answer.reason === "ended")
    const unmet = names.filter((_, index) => missed.some((answer) => answer === answers[index]))
    if (missed[0] !== undefined)
      return yield* waitFailed(entry, live, { ...Struct.pick(request, unmet), portOwner, timeout }, missed[0], "and")
  }
})

/** Stops a job that does not get ready, with the leftovers that it may have handed over by then. */
export const becomeReady = (
  entry: Entry,
  live: Live,
  ready: Ready,
  leftovers: () => Entry | undefined,
): Effect.Effect<unknown> =>
  allHold(entry, live, ready).pipe(
    Effect.onError(() => {
      entry.state.wasNotReady = true
      const stop = (job: Entry | undefined): Effect.Effect<void> =>
        Effect.ignore(job?.stop({ reason: "timeout" }) ?? Effect.void)
      return Effect.andThen(stop(entry), () => stop(leftovers()))
    }),
    Deferred.into(entry.state.ready),
  )
