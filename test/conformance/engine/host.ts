// A host to be killed or left to exit. Its argument is a plan: { engine, platform?, jobs: [{ spec, after? }], starve?, refused?, end }.
// It prints "ready" and the leaders' pids once each job has written "up" and has had its `after` done.
import { closeSync, openSync } from "node:fs"
import { Effect, Exit, Scope } from "effect"
import { makeNodeEngine } from "../../../packages/custody/src/engine/node/index.ts"
import { engines } from "../../support/engines.ts"

const plan = JSON.parse(process.argv[2])
setTimeout(() => process.exit(2), 60_000).unref()
process.on("SIGUSR2", () => console.log("here"))

const afterwards = {
  nothing: () => Effect.void,
  unhold: (tree) => tree.setHeld(false),
  rehold: (tree) => Effect.andThen(tree.setHeld(false), tree.setHeld(true)),
  /** Releases the leftovers, apart from any `sleep 30`. */
  release: Effect.fnUntraced(function* (tree) {
    yield* tree.exit
    const members = yield* tree.members
    yield* tree.release(members.filter(({ argv }) => argv.join(" ") !== "sleep 30").map(({ pid }) => pid))
  }),
}

/** Tries a start with each number of free descriptors from none up, and prints how it went. */
const starve = Effect.fnUntraced(function* (engine, spec) {
  const hoard = []
  try {
    while (hoard.length < 10_000) hoard.push(openSync("/dev/null", "r"))
  } catch {}
  const outcomes = []
  while (outcomes.length < 30) {
    const run = Effect.scoped(engine.start(spec))
    outcomes.push(yield* Effect.match(run, { onFailure: ({ reason }) => reason, onSuccess: () => "started" }))
    closeSync(hoard.pop())
  }
  console.log(JSON.stringify(outcomes))
})

const scope = Scope.makeUnsafe()
const main = Effect.gen(function* () {
  const engine = yield* plan.platform
    ? makeNodeEngine(plan.platform)
    : engines.find(({ name }) => name === plan.engine).make
  const pids = []
  if (plan.refused) {
    // Without root, nobody else's id is to be had.
    if (process.getuid() === 0) process.setuid(54321)
    console.log((yield* Effect.flip(engine.start(plan.refused))).message)
  }
  for (const { spec, after = "nothing" } of plan.jobs) {
    const tree = yield* engine.start(spec)
    yield* Effect.callback((resume) => tree.outputs.get(1).read((bytes) => bytes.includes("up") && resume(Effect.void)))
    tree.outputs.get(2)?.read(() => {})
    yield* afterwards[after](tree)
    pids.push(tree.pid)
  }
  console.log("ready", pids.join(" "))
  if (plan.starve) yield* starve(engine, plan.starve)
  if (plan.end === "close") yield* Scope.close(scope, Exit.void)
  if (plan.end === "wait") setTimeout(() => {}, 60_000)
})
await Effect.runPromise(Scope.provide(main, scope))
