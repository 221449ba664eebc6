// The longer examples in the docs, on real programs.
import { copyFileSync, existsSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { sandbox } from "../../docs/examples/sandbox.ts"
import { freePort } from "../../packages/tools/freePort.ts"
import { alive, need, root } from "../support/machine.ts"
import { onEachEngine, servicesOn, withServices } from "../support/services.ts"

const example = (name, ...args) => [process.execPath, join(root, "docs/examples", name), ...args.map(String)]
const test = (name, body) => it.live(name, (context) => withServices(servicesOn(), body, { context }))

const get = (shell, url) =>
  shell.run([process.execPath, "-e", `fetch("${url}").then((r) => r.text()).then(console.log)`])

test("the dev stack comes up, restarts its API, and shuts down in order", function* ({ shell, folder, context }) {
  need(context, "redis-server")
  const [database, api] = yield* Effect.all([freePort, freePort], { concurrency: 2 })
  const stack = yield* shell.start(example("dev-stack.ts", folder, database, api), {
    pty: { cols: 200 },
    timeout: "50 seconds",
  })
  const { matchCursor } = yield* stack.expect({ text: "The stack is up." })
  const visit = Effect.map(get(shell, `http://127.0.0.1:${api}/`), ({ stdout }) => Number(stdout))
  expect(yield* visit).toBe(1)
  yield* get(shell, `http://127.0.0.1:${api}/crash`)
  yield* stack.expect({ text: /exited with code 1, so it starts again\s+api \| listening/, cursor: matchCursor })
  expect(yield* visit).toBe(2)
  writeFileSync(join(folder, "main.ts"), "")
  yield* stack.expect({ text: "watch | changed main.ts" })

  const processes = yield* stack.processes
  yield* stack.press("Ctrl+C")
  const { text, leftovers } = yield* stack.wait
  expect(text).toMatch(/api \| closed cleanly\ndb \| .*Received SIGTERM[^]*db \| .*bye bye/)
  expect([readFileSync(join(folder, "dump.rdb"), "latin1").includes("closed"), leftovers]).toEqual([true, []])
  expect(processes.filter(({ pid }) => alive(pid))).toEqual([])
})

test("the task runner reports usage, and ends a hog that has left its parent", function* ({ shell, context }) {
  if (process.platform !== "linux") context.skip("usage needs /proc")
  const [compress, lint, hog] = (yield* shell.string(example("task-runner.ts"))).split("\n")
  expect(compress).toMatch(/^compress exited with code 0: \d{2,} ms of CPU, \d+ MiB\.$/)
  expect(lint).toMatch(/^lint exited with code 1: \d+ ms/)
  expect(hog).toMatch(/^test was stopped \(limit\): \d+ ms of CPU, [2-5]\d\d MiB\. The job used/)
})

test("the JSON-RPC client gets its answers between the server's logs", function* ({ shell }) {
  expect((yield* shell.string(example("json-rpc.ts"))).split("\n").sort()).toEqual([
    "abab 5000000",
    "server: answering request 1",
    "server: answering request 2",
  ])
})

onEachEngine((test) => {
  test("the sandbox runs git, a REPL and a server, and keeps them in", function* ({ shell, folder: cwd, context }) {
    for (const program of ["bwrap", "git", "python3"]) need(context, program)
    const options = { cwd, wrap: sandbox({ network: true }), timeout: "50 seconds" }
    const outside = join(root, "escaped")
    expect(yield* shell.string(`git init -q && git status -s && ! touch ${outside} && echo kept in`, options)).toBe(
      "kept in",
    )
    expect(existsSync(outside)).toBe(false)

    const repl = yield* shell.start(["python3", "-q"], { ...options, pty: true, env: { PYTHON_BASIC_REPL: "1" } })
    yield* repl.expect({ text: ">>> " })
    yield* repl.write("import time; print(6 * 7); time.sleep(40)\r")
    yield* Effect.andThen(repl.expect({ text: "42" }), repl.press("Ctrl+C"))
    yield* Effect.andThen(repl.expect({ text: "KeyboardInterrupt" }), repl.write("exit(3)\r"))
    expect((yield* repl.wait).exitCode).toBe(3)

    const code = `http.createServer((_, response) => response.end("hi")).listen(0, "127.0.0.1")
      process.once("SIGTERM", () => setTimeout(() => process.exit(console.log("finished")), 50))`
    // The sandbox hides /tmp, where this checkout and its Node may be.
    copyFileSync(process.execPath, join(cwd, "node"))
    const server = yield* shell.start(["./node", "-e", code], options)
    const { port } = yield* server.expect({ port: "any" })
    expect((yield* get(shell, `http://127.0.0.1:${port}`)).stdout).toBe("hi\n")
    expect(yield* server.stop()).toMatchObject({ stdout: "finished\n", raw: { exitCode: 0 } })
  })
})
