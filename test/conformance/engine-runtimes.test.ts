// The node engine leans on its runtime, so its cases also run on the other runtimes that we support.
import { execFile } from "node:child_process"
import { promisify } from "node:util"
import { afterAll, it } from "vitest"
import { need, tool } from "../support/machine.ts"
import { bundle } from "./engine/bundle.ts"
import { cases } from "./engine/cases.ts"

const runner = bundle("runCases.ts")
afterAll(runner.remove)

it.concurrent.for([
  { name: "Node 20", program: tool("node"), topics: ["input and output", "a terminal"] },
  { name: "Bun", program: tool("bun"), topics: Object.keys(cases) },
])("the node engine keeps its promises on $name", { timeout: 180_000 }, async ({ program, topics }, context) => {
  for (const needed of [program, "bash", "perl", "ps"]) need(context, needed)
  const { stdout } = await promisify(execFile)(program, [runner.file, ...topics])
  const names = topics.flatMap((topic) => Object.keys(cases[topic]))
  context.expect(stdout).toBe(names.map((name) => `ok ${name}\n`).join(""))
})
