// What a suite imports as vitest, once it has been bundled for Windows. Vitest's own `expect` works without its runner.
import { inspect } from "node:util"
import { Effect } from "effect"
export { expect } from "vitest"

const tests = []
let prefix = ""

export const it = Object.assign((name, body) => void tests.push({ name: prefix + name, body }), {
  live: (name, body) => it(name, () => Effect.runPromise(Effect.scoped(body({})))),
})

export const describe = Object.assign(
  (name, declare) => {
    const outer = prefix
    prefix += `${name}: `
    declare()
    prefix = outer
  },
  {
    each: (values) => (name, declare) => values.forEach((one) => describe(name.replace("%s", one), () => declare(one))),
  },
)

/** Runs the tests whose names match the argument, prints a line for each, and exits. */
export const runAll = async () => {
  const chosen = tests.filter(({ name }) => new RegExp(process.argv[2] ?? "").test(name))
  let failed = 0
  for (const { name, body } of chosen) {
    const timer = setTimeout(() => (console.log(`FAILED ${name}: it never ended`), process.exit(2)), 180_000)
    const began = Date.now()
    try {
      await body()
      console.log(`ok ${name} (${Date.now() - began} ms)`)
    } catch (error) {
      failed++
      const values = "actual" in Object(error) ? JSON.stringify({ actual: error.actual, expected: error.expected }) : ""
      console.log(`FAILED ${name}: ${error?.stack ?? inspect(error)}\n${values.slice(0, 4000)}`)
    }
    clearTimeout(timer)
  }
  console.log(`${chosen.length - failed} of ${chosen.length} passed`)
  process.exit(failed === 0 && chosen.length > 0 ? 0 : 1)
}
