// A host that plays stories until it is killed. It prints a line once it is busy.
import { Effect, Random } from "effect"
import { play } from "./play.ts"
import { services } from "./services.ts"
import { drawStory } from "./story.ts"

const [engine, seed = "", folder = ""] = process.argv.slice(2)
const [concurrency, mostJobs] = [12, 2000]

const playOne = Effect.fnUntraced(function* (index: number) {
  const story = yield* Random.withSeed(drawStory(`victim.${index}`, false), `${seed}.${index}`)
  if (index === concurrency + 4) console.log("busy")
  // What is released would rightly outlive this host.
  const leftovers = story.leftovers === "release" ? "adopt" : story.leftovers
  yield* play({ ...story, kin: index % 2 === 0 ? "daemon" : story.kin, leftovers }, { fault: "none", count: () => {} })
})

await Effect.forEach(Array(mostJobs).keys(), playOne, { concurrency, discard: true }).pipe(
  Effect.provide(services(engine === "node" ? "node" : "supervisor", folder)),
  Effect.runPromise,
)
