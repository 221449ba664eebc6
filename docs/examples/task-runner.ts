// Runs a project's checks side by side, and then its build. The first failure stops the rest, and the exit code is 1.
// Usage: node task-runner.ts, in a project that has these scripts.
import { NodeRuntime } from "@effect/platform-node"
import { Effect } from "effect"
import { layer, Shell } from "effect-custody"

Effect.gen(function* () {
  const shell = (yield* Shell).with({ env: { CI: "1" }, timeout: "10 minutes" })
  const task = (name: string) => shell.exec(["npm", "run", "--silent", name], { echo: name })
  yield* Effect.all([task("lint"), task("check"), task("test")], { concurrency: "unbounded" })
  yield* task("build")
}).pipe(Effect.provide(layer()), NodeRuntime.runMain)
