// What everyday errands cost a model and its user, under one deny rule: calls, questions and bytes of results.
import { mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { need, root } from "../support/machine.ts"
import { custody, sharedHost } from "./support/Host.ts"
import { eventually } from "./support/waiting.ts"

const host = sharedHost({ plugins: [custody()] })

/** The user answers each question for the terminal's life. */
const errand = async (name, files = {}, rules = [["shell", "rm *", "deny"]]) => {
  const directory = join(host().home, name)
  mkdirSync(directory)
  for (const [file, text] of Object.entries(files)) writeFileSync(join(directory, file), text)
  const session = await host().session(rules, directory)
  session.answer = () => ({ decision: "always" })
  const cost = () => ({
    calls: session.results.length,
    questions: session.questions.length,
    bytes: Buffer.byteLength([...session.results, ...session.notices].join("")),
  })
  const expectCost = ({ bytes, ...counts }) => {
    expect(cost()).toMatchObject(counts)
    expect(cost().bytes).toBeLessThan(bytes)
  }
  return { session, call: session.call.bind(session), expectCost }
}

it("scaffold and serve an app", async (context) => {
  need(context, "python3")
  const { call, expectCost } = await errand("scaffold")
  const command = `node ${join(root, "test/programs/node_modules/create-vite/index.js")} --no-immediate`
  const [id, wait] = ["new", { prompt: true }]
  expect(await call("terminal_start", { command, name: id, pty: true, wait })).toContain("Project name")
  expect(await call("terminal_write", { id, text: "app\n", wait })).toContain("Select a framework")
  expect(await call("terminal_write", { id, keys: ["Down", "Up", "Enter"], wait })).toContain("Select a variant")
  expect(await call("terminal_write", { id, keys: ["Down", "Enter"], wait })).toContain("DevTools?")
  expect(await call("terminal_write", { id, keys: ["Enter"], wait })).toMatch(/exited with code 0[^]*Done/)

  const server = { command: "python3 -m http.server 0 --bind 127.0.0.1", workdir: "app", name: "web" }
  const port = /port (\d+)/.exec(await call("terminal_start", { ...server, wait: { port: 0 } }))[1]
  const url = `http://127.0.0.1:${port}/package.json`
  expect(await call("terminal_wait", { id: "web", url })).toContain("The URL answers.")
  await call("terminal_stop", { id: "web" })
  expectCost({ calls: 8, questions: 1, bytes: 2500 })
})

it.for([
  { name: "one deny rule", rules: [["shell", "rm *", "deny"]], questions: 1 },
  { name: "a question for every command", rules: [["shell", "*", "ask"]], questions: 2 },
])("debug in pdb, under $name", async ({ name, rules, questions }, context) => {
  need(context, "python3")
  const program = "def mean(xs):\n    return sum(xs) / len(xs)\n\nprint(mean([]))\n"
  const { call, expectCost } = await errand(`pdb ${name}`, { "mean.py": program }, rules)
  const [id, wait] = ["pdb", { prompt: true }]
  const type = (text) => call("terminal_write", { id, text: `${text}\n`, wait })
  await call("terminal_start", { command: "python3 -m pdb mean.py", name: id, pty: true, wait })
  expect(await type("b 2")).toContain("Breakpoint 1")
  expect(await type("c")).toContain("-> return sum(xs)")
  expect(await type("p len(xs)")).toMatch(/\n0\n\(Pdb\)/)
  expect(await type("p [x for x in xs]")).toMatch(/\n\[]\n\(Pdb\)/)
  await call("terminal_stop", { id })
  expectCost({ calls: 6, questions, bytes: 1500 })
})

it("catch a watcher's next run", async () => {
  const { session, call, expectCost } = await errand("watcher", { "check.js": "console.log('checked')" })
  const [id, text] = ["watch", ["Completed running", "Failed running"]]
  await call("terminal_start", { command: "node --watch check.js", name: id, wait: { text } })
  await call("terminal_wait", { id, text, from: "now", background: true })
  writeFileSync(session.path("check.js"), "console.log('broken'); process.exit(1)")
  await eventually(() => session.notices.length > 0, "the session to wake")
  await session.idle()
  expect(session.notices).toEqual([expect.stringMatching(/The text "Failed running" appeared[^]*\| broken\n/)])
  await call("terminal_stop", { id })
  expectCost({ calls: 3, questions: 0, bytes: 1500 })
})

it("reach the first error of a build of 30,000 lines, with its context", async () => {
  const lines = Array.from({ length: 30_000 }, (_, n) =>
    n >= 17_000 && n % 50 === 0
      ? `src/module${n}.c:12:5: error: 'count${n}' undeclared`
      : n === 17_001
        ? "   12 |     count17000++;"
        : `[${n}/30000] Building C object src/CMakeFiles/app.dir/module${n}.c.o`,
  )
  const { call, expectCost } = await errand("build", { "build.log": `${lines.join("\n")}\n` })
  const built = await call("terminal_start", { command: "cat build.log; exit 2", name: "build", wait: {} })
  expect(built).toContain("exited with code 2")
  expect(await call("terminal_read", { id: "build", search: "error:" })).toContain(
    `\n17000- ${lines[16_999]}\n17001: ${lines[17_000]}\n17002- ${lines[17_001]}\n`,
  )
  // That is 4,000 tokens at three bytes to a token.
  expectCost({ calls: 2, questions: 0, bytes: 12_000 })
})

it("the tools' definitions are no larger than in the first release", async () => {
  const session = await host().session()
  await session.turn()
  const own = session.seen.tools.filter(({ name }) => /^(terminal_|pty_)/.test(name))
  expect(own).toHaveLength(7)
  // Some providers refuse a schema with anything else at the top.
  const keywords = new Set(own.flatMap(({ parameters }) => Object.keys(parameters)))
  expect(keywords).toEqual(new Set(["type", "properties", "required"]))
  expect(Buffer.byteLength(JSON.stringify(own))).toBeLessThanOrEqual(6300)
})
