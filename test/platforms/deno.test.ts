// Deno, through its support for Node's modules.
import { existsSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeEach, expect, it } from "vitest"
import { bundle } from "../conformance/engine/bundle.ts"
import { run } from "../release/consumer.ts"
import { lacking } from "../support/machine.ts"
import { cli, denied, newFolder, passed, project, wholeAnswer } from "./support.ts"

const program = join(import.meta.dirname, `node_modules/@deno/linux-${process.arch}-glibc/deno`)

const runner = bundle("runCases.ts")
afterAll(runner.remove)

beforeEach((context) => {
  if (!existsSync(program)) lacking(context, "Deno for Linux is not installed")
})

const deno = (args, env) =>
  run(project, [program, "run", "-A", ...args], { DENO_NO_UPDATE_CHECK: "1", DENO_DIR: newFolder(), ...env })

it("the package runs on the supervisor, and the doctor finds nothing amiss", async () => {
  expect(JSON.parse(await deno(["app.js"]))).toEqual(wholeAnswer)
  expect(denied(await deno([cli, "doctor", "--json"]))).toEqual([])
})

it("the node engine runs jobs on pipes, and refuses a terminal and a pipeline", async () => {
  expect(JSON.parse(await deno(["app.js"], { ENGINE: "node" }))).toEqual({
    ...wholeAnswer,
    engine: "node",
    terminal: expect.stringMatching(/^Pty: .*under Deno.*supervisor/),
    piped: expect.stringMatching(/^Pipeline: /),
  })
})

it("the doctor runs on the node engine", async () => {
  expect(denied(await deno([cli, "doctor", "--json", "--engine", "node"]))).toEqual([
    "finds one that also clears its environment",
    "reports death by a real-time signal",
    "gives a job a terminal",
  ])
})

// What is left out on the node engine is in the docs as its limits.
it.for([
  { ENGINE: "supervisor", topics: ["a tree", "membership", "a terminal"], ONLY: "" },
  {
    ENGINE: "node",
    topics: ["a tree", "input and output", "membership"],
    ONLY: "^(?!.*(terminal|real-time|released daemon|while not held))",
  },
])("the $ENGINE engine keeps its promises", async ({ topics, ...env }) => {
  expect(await deno([runner.file, ...topics], env)).toBe(passed(topics, env.ONLY))
})
