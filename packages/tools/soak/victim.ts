// A host that plays stories until it is killed. It prints a line once it is busy.
import { Effect, Random } from "effect"
import { play } from "./play.ts"
import { engines } from "./Report.ts"
import { services } from "./services.ts"
import { drawStory, releasingNothing } from "./story.ts"

const [engine, seed = "", folder = ""] = process.argv.slice(2)
const [concurrency, mostJobs] = [12, 2000]

const playOne = Effect.fnUntraced(function* (index: number) {
  const story = yield* Random.withSeed(drawStory(`victim.${index}`, false), `${seed}.${index}`)
  if (index === concurrency + 4) console.log("busy")
  // What is released would rightly outlive this host.
  const kin =
    index % 2 === 0 && story.kin === "none" && !story.piped && story.opening !== "stream" ? "daemon" : story.kin
  yield* play({ ...releasingNothing(story), kin }, { fault: "none", count: () => {} })
})

await Effect.forEach(Array(mostJobs).keys(), playOne, { concurrency, discard: true }).pipe(
  Effect.provide(services(engines.find((name) => name === engine) ?? "supervisor", folder)),
  Effect.runPromise,
)
