// A program that runs the cases of the given topics on the node engine, and prints a line for each.
import { makeNodeEngine } from "../../../packages/core/src/engine/node/index.ts"
import { cases } from "./cases.ts"
import { runCase } from "./harness.ts"

setTimeout(() => process.exit(2), 170_000).unref()

for (const topic of process.argv.slice(2)) {
  for (const [name, body] of Object.entries(cases[topic])) {
    await runCase(makeNodeEngine(), body).then(
      () => console.log(`ok ${name}`),
      (error) => console.log(`FAILED ${name}: ${error.stack}`),
    )
  }
}
