// One round: some stories at once, and one fault in their midst. It depends on nothing but the seed and its number.
import { Cause, Deferred, Effect, Random } from "effect"
import type { Services } from "effect-custody"
import { applies, type Fault, faultWeights, strikes } from "./faults.ts"
import type { Round } from "./judge.ts"
import { jobsPerRound, type Orders, type Report } from "./Report.ts"
import { drawPlayable, play, type Playable } from "./stories.ts"
import { below, weighted } from "./story.ts"

const concurrency = 12
/** A fault lasts while this many stories begin. */
const faultSpan = 25
const patience = "60 seconds"

/** The first rounds have each fault in turn, so that a short run meets them all. */
const drawFault = (number: number): Effect.Effect<Fault> => {
  const inTurn = (Object.keys(faultWeights) as Array<Fault>)[number]
  return inTurn === undefined ? weighted(faultWeights) : Effect.succeed(inTurn)
}

export const playRound = Effect.fnUntraced(
  function* ({ engine }: Orders, number: number): Effect.fn.Return<Report, never, Services> {
    const drawn = yield* drawFault(number)
    const fault = applies(drawn, engine, number) ? drawn : "none"
    const tags = Array.from({ length: jobsPerRound }, (_, index) => `${number}.${index}`)
    const stories = yield* Effect.forEach(tags, (tag) => drawPlayable(tag, fault))
    const strikesAt = concurrency + (yield* below(jobsPerRound - faultSpan - concurrency))
    const [due, over] = [Deferred.makeUnsafe<void>(), Deferred.makeUnsafe<void>()]

    const counts: Record<string, number> = {}
    const violations: Array<string> = []
    const round: Round = { fault, count: (what, times = 1) => void (counts[what] = (counts[what] ?? 0) + times) }

    const strike = Effect.gen(function* () {
      yield* Deferred.await(due)
      if (yield* strikes[fault](engine)) round.count(`fault: ${fault}`)
      yield* Deferred.await(over)
    })
    const playOne = Effect.fnUntraced(function* (playable: Playable, index: number) {
      if (index === strikesAt) yield* Deferred.succeed(due, undefined)
      if (index === strikesAt + faultSpan) yield* Deferred.succeed(over, undefined)
      yield* Effect.catchCause(Effect.timeout(play(playable, round), patience), (cause) =>
        Effect.sync(() =>
          violations.push(`with ${fault}, ${Cause.pretty(cause)}\n  ${JSON.stringify(playable.story)}`),
        ),
      )
      round.count("jobs")
    })
    yield* Effect.all([Effect.scoped(strike), Effect.forEach(stories, playOne, { concurrency })], { concurrency: 2 })
    return { counts, violations }
  },
  (effect, { seed }, number) => Random.withSeed(effect, `${seed}/${number}`),
)
