// The longer examples in the docs, on real programs.
import { copyFileSync, cpSync, existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { sandbox } from "../../docs/examples/sandbox.ts"
import { freePort } from "../../packages/tools/freePort.ts"
import { daemonsOf } from "../remote/support.ts"
import { alive, need, root, until } from "../support/machine.ts"
import { onEachEngine, servicesOn, withServices } from "../support/services.ts"
import { ownRuntimeFolder } from "../support/transports.ts"
import { examples } from "./consumer.ts"

const runtime = ownRuntimeFolder()

const example = (name, ...args) => [process.execPath, join(root, "docs/examples", name), ...args.map(String)]
const test = (name, body) => it.live(name, (context) => withServices(servicesOn(), body, { context }))

const get = (shell, url) =>
  shell.run([process.execPath, "-e", `fetch("${url}").then((r) => r.text()).then(console.log)`])

const peer = (name, ...args) => [
  process.execPath,
  join(import.meta.dirname, "fixtures/execa", name),
  ...args.map(String),
]

for (const [on, program] of Object.entries({ "this library": example, execa: peer })) {
  test(`the dev stack on ${on} comes up, restarts its API, and shuts down in order`, function* ({
    shell,
    folder,
    context,
  }) {
    need(context, "redis-server")
    cpSync(join(import.meta.dirname, "fixtures/stack"), folder, { recursive: true })
    const [database, api] = yield* Effect.all([freePort, freePort], { concurrency: 2 })
    const options = { pty: { cols: 200 }, cwd: folder, timeout: "50 seconds" }
    const stack = yield* shell.start(program("dev-stack.ts", database, api), options)
    yield* stack.expect({ text: /api \| listening[^]*The stack is up/ })
    const visit = Effect.map(get(shell, `http://127.0.0.1:${api}/`), ({ stdout }) => Number(stdout))
    for (const visits of [1, 2]) {
      expect(yield* visit).toBe(visits)
      yield* Effect.andThen(get(shell, `http://127.0.0.1:${api}/crash`), stack.expect({ text: "api | listening" }))
    }
    expect(yield* visit).toBe(3)

    const processes = yield* stack.processes
    yield* stack.press("Ctrl+C")
    const { text, leftovers } = yield* stack.wait
    expect(text).toMatch(/worker \| done\napi \| closed cleanly\ndb \| .*Received SIGTERM[^]*db \| .*bye bye/)
    expect([readFileSync(join(folder, "dump.rdb"), "latin1").includes("closed"), leftovers]).toEqual([true, []])
    expect(processes.filter(({ pid }) => alive(pid))).toEqual([])
  })

  test(`the task runner on ${on} builds only if every check has passed`, function* ({ shell, folder }) {
    const runWith = (changed) => {
      const scripts = { lint: "echo clean", check: "echo $CI >&2", test: "true", build: "echo built", ...changed }
      writeFileSync(join(folder, "package.json"), JSON.stringify({ scripts }))
      return shell.run(program("task-runner.ts"), { cwd: folder, timeout: "40 seconds" })
    }
    expect(yield* runWith({})).toMatchObject({
      exitCode: 0,
      stdout: "lint | clean\nbuild | built\n",
      stderr: "check | 1\n",
    })
    const { exitCode, text } = yield* runWith({ check: "echo error TS2322; exit 2", test: "sleep 60" })
    expect([exitCode, text.includes("check | error TS2322"), text.includes("built")]).toEqual([1, true, false])
  })
}

it.each(["task-runner.ts", "dev-stack.ts"])("%s is no longer than the same program on execa", (name) => {
  const [ours, theirs] = [example(name), peer(name)].map(([, file]) => {
    const code = readFileSync(file, "utf8").match(/^(?!\/\/).+/gm)
    return [code.length, code.join("").replace(/\s/g, "").length]
  })
  expect([ours[0] <= theirs[0], ours[1] <= theirs[1]], `${ours.join()} against ${theirs.join()}`).toEqual([true, true])
})

test("the guide's dev server keeps its lines under node --watch, and is replaced when it changes", function* ({
  shell,
  folder,
}) {
  const [recipe] = examples.find(({ name }) => name === "guides-remote-1").code.split("const before")
  const save = (word) => {
    const ticking = `echo ready $$; for i in {1..600}; do echo ${word} $$; sleep .1; done`
    const code = recipe
      .replace("echo ready; sleep 60", () => ticking)
      .replace("return dev.pid", 'console.log("has", dev.pid); yield* Effect.sleep(60_000)')
    writeFileSync(
      join(folder, "app.ts"),
      `${code.replace("10 seconds", "3 seconds")}\nawait Effect.runPromise(devServer) // ${Math.random()}`,
    )
  }
  mkdirSync(join(folder, "node_modules"))
  symlinkSync(root, join(folder, "node_modules/effect-custody"))
  symlinkSync(join(root, "node_modules/effect"), join(folder, "node_modules/effect"))
  save("tick")
  const watcher = yield* shell.start([process.execPath, "--watch", "app.ts"], { cwd: folder, timeout: "50 seconds" })
  const pids = []
  for (const [word, next] of [["tick", "tick"], ["tick", "tock"], ["tock"]]) {
    const pid = Number((yield* watcher.expect({ text: /has \d+\n/ })).match.slice(4))
    yield* watcher.expect({ text: `${word} ${pid}` })
    pids.push(pid)
    if (next) save(next)
  }
  expect([pids[1] === pids[0], alive(pids[0]), alive(pids[2])]).toEqual([true, false, true])
  yield* Effect.andThen(
    watcher.stop(),
    until(() => daemonsOf(runtime).length === 0),
  )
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
