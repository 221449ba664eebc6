// A program that runs the cases of the given topics, and prints a line for each. ENGINE names the engine, which is
// otherwise `node`, and ONLY is a pattern for the cases' names.
import { engines } from "../../support/engines.ts"
import { cases } from "./cases.ts"
import { runCase, Skipped } from "./harness.ts"

const { ENGINE = "node", ONLY = "" } = process.env
const { make } = engines.find(({ name }) => name === ENGINE)

setTimeout(() => process.exit(2), 390_000).unref()

for (const topic of process.argv.slice(2)) {
  for (const [name, body] of Object.entries(cases[topic]).filter(([name]) => new RegExp(ONLY).test(name))) {
    await runCase(make, body).then(
      () => console.log(`ok ${name}`),
      (error) => console.log(error instanceof Skipped ? `skipped ${name}` : `FAILED ${name}: ${error.stack}`),
    )
  }
}
