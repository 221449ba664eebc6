// A host that plays stories until it is killed. It prints a line once it is busy.
import { Effect, Random } from "effect"
import { playJob } from "./play.ts"
import { engines } from "./Report.ts"
import { services } from "./services.ts"
import { drawPlayable, play, type Playable } from "./stories.ts"
import { drawStory, isRead, releasingNothing, type Story } from "./story.ts"

const [engine, seed = "", folder = ""] = process.argv.slice(2)
const [concurrency, mostJobs] = [12, 2000]

/** Half of its stories leave a daemon if they can, which is the hardest process to find afterwards. */
const withDaemon = (story: Story): Playable => {
  const kin = story.piped || isRead(story.opening) ? story.kin : "daemon"
  return { story, play: (round) => playJob({ ...releasingNothing(story), kin }, round) }
}

const playOne = Effect.fnUntraced(function* (index: number) {
  const tag = `victim.${index}`
  // What is released would rightly outlive this host, so it draws as for a round that loses its jobs.
  const draw = index % 2 === 0 ? Effect.map(drawStory(tag, false), withDaemon) : drawPlayable(tag, "cut connection")
  const playable = yield* Random.withSeed(draw, `${seed}.${index}`)
  if (index === concurrency + 4) console.log("busy")
  yield* play(playable, { fault: "none", count: () => {} })
})

await Effect.forEach(Array(mostJobs).keys(), playOne, { concurrency, discard: true }).pipe(
  Effect.provide(services(engines.find((name) => name === engine) ?? "supervisor", folder)),
  Effect.runPromise,
)
