// A client that is there to be killed. It runs the tree through the command that it is given, and prints the pids.
import { Effect, Fiber } from "effect"
import * as Remote from "effect-custody/remote"
import { runTree } from "./tree.ts"

const { command, ...options } = JSON.parse(process.argv[2] ?? "")

// The timeout is long, so that silence is not what ends the tree.
const services = Remote.layer({ command, linkTimeout: "2 minutes" })

await Effect.gen(function* () {
  const { caller, pids } = yield* runTree(options)
  console.log(JSON.stringify(pids))
  yield* Fiber.await(caller)
}).pipe(Effect.scoped, Effect.provide(services), Effect.runPromise)
