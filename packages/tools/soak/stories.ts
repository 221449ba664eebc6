// Draws a story of any kind, and plays it with the excuses that the round's fault gives.
import { Cause, Effect } from "effect"
import type { Services } from "effect-custody"
import { checkDisplay } from "./channels.ts"
import { type Fault, losesLink } from "./faults.ts"
import { KeeperLost, LinkLost, type Play, type Round } from "./judge.ts"
import { drawLeftoverStory, playLeftoverStory } from "./leftoverStory.ts"
import { playJob } from "./play.ts"
import { drawRestartStory, playRestartStory } from "./restartStory.ts"
import { drawSessionStory, playSessionStory } from "./sessionStory.ts"
import { drawStory, releasingNothing, weighted } from "./story.ts"

export interface Playable {
  readonly story: { readonly tag: string; readonly pty?: boolean }
  readonly play: (round: Round) => Play
}

const playable = <Story extends Playable["story"]>(
  draw: Effect.Effect<Story>,
  play: (story: Story, round: Round) => Play,
): Effect.Effect<Playable> => Effect.map(draw, (story) => ({ story, play: (round) => play(story, round) }))

/** Sessions and restarts take several jobs each, so they are rare. */
export const drawPlayable = Effect.fnUntraced(function* (tag: string, fault: Fault): Effect.fn.Return<Playable> {
  // What a lost job has released is nobody's, and this host would never learn its pid.
  const mayRelease = !losesLink(fault)
  const job = drawStory(tag, fault === "failed signals")
  const draws = {
    job: playable(mayRelease ? job : Effect.map(job, releasingNothing), playJob),
    leftover: playable(drawLeftoverStory(tag, mayRelease && fault !== "killed keeper"), playLeftoverStory),
    session: playable(drawSessionStory(tag), playSessionStory),
    restart: playable(drawRestartStory(tag), playRestartStory),
  }
  return yield* draws[yield* weighted({ job: 32, leftover: 5, session: 1, restart: 2 })]
})

/** A start may fail only for want of what the round's fault has taken away. */
const isExcused = ({ story }: Playable, { fault }: Round, error: Error): boolean =>
  Reflect.get(error, "reason") === "Exhausted" &&
  (fault === "no descriptors" || (fault === "no terminals" && story.pty === true))

/** Whether the story was ended by what the manual allows for a lost link or a killed keeper. */
const isCutOff = ({ fault }: Round, cause: Cause.Cause<Error>): boolean => {
  const error = Cause.squash(cause)
  const { _tag, reason, waited } = Object(error)
  // The opening of a session and a wait for `ready` each have an error of their own for a job that has failed.
  const failedToOpen = reason === "Session" || waited?.info.error?.reason === "SupervisionLost"
  if (fault === "killed keeper") return error instanceof KeeperLost || reason === "JobFailed" || failedToOpen
  const lost =
    error instanceof LinkLost || reason === "LinkLost" || /^(OutputLost|JobEnded|JobNotFound|StopFailed)$/.test(_tag)
  return losesLink(fault) && lost
}

/** Fails or dies if the product departs from the model. */
export const play = (playable: Playable, round: Round): Effect.Effect<void, Error, Services> =>
  Effect.scoped(playable.play(round)).pipe(
    Effect.catchCauseIf(
      (cause) => isCutOff(round, cause),
      (cause) =>
        Effect.sync(() => {
          checkDisplay("its error", Cause.squash(cause))
          round.count(`felt: a lost job with ${round.fault}`)
        }),
    ),
    Effect.catchIf(
      (error) => isExcused(playable, round, error),
      (error) => {
        checkDisplay("its error", error)
        round.count("ending: failed Exhausted")
        round.count(`felt: Exhausted with ${round.fault}`)
        // Or else the rest of the round would fail at once, before the running jobs had met the fault.
        return Effect.sleep(20)
      },
    ),
  )
