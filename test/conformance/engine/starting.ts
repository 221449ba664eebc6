import assert from "node:assert/strict"
import { realpathSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { Effect, Exit, Fiber, Scope } from "effect"
import { alive, scratch } from "../../support/machine.ts"
import { exited, linux, pipes, pty, signaled, skipUnless, tagged } from "./harness.ts"

const onBoth = (cases) =>
  Object.fromEntries(
    Object.entries({ pipes: pipes(), "a terminal": pty }).flatMap(([where, io]) =>
      Object.entries(cases).map(([name, body]) => [`on ${where}, ${name}`, (tools) => body(tools, io)]),
    ),
  )

export const starting = onBoth({
  *"tells an exit code from a signal, as often as it is asked"({ start, engine }, io) {
    for (const [script, ending] of [
      ["exit 0", exited(0)],
      ["exit 1", exited(1)],
      ["exit 143", exited(143)],
      ["kill -TERM $$", signaled("SIGTERM")],
      ["kill -KILL $$", signaled("SIGKILL")],
    ] as const) {
      const { tree } = yield* start(`echo partial; ${script}`, { io })
      assert.deepEqual([yield* tree.exit, yield* tree.exit, tree.engine], [ending, ending, engine.name])
    }
  },

  *"names a real-time signal"({ start }, io) {
    skipUnless(linux, "only Linux has real-time signals")
    skipUnless(!process.versions.bun || io === pty, "Bun's child_process reports such a death as exit code 0")
    const { tree } = yield* start("read; kill -RTMIN+3 $$", { io })
    yield* tree.inputs.get(0).write(Buffer.from("\n"))
    assert.deepEqual(yield* tree.exit, signaled("SIGRTMIN+3"))
  },

  *"passes arguments, folder and environment as they are"({ start }, io) {
    const cwd = yield* scratch
    const args = ["", "a b", "$(touch x)", "中'\""]
    const printf = yield* start(["printf", "[%s]", ...args], { io })
    const pwd = yield* start(["pwd", "-P"], { io, cwd })
    const env = yield* start(["env"], { io, env: { "odd.name": "a=b 中", EMPTY: "" } })
    const name = yield* start(["sh", "-c", "echo $0 $$"], { io })
    yield* Effect.all([printf.finish, pwd.finish, env.finish, name.finish])
    assert.equal(printf.text(), args.map((arg) => `[${arg}]`).join(""))
    assert.equal(pwd.text().trim(), realpathSync(cwd))
    assert.equal(name.text().trim(), `sh ${name.tree.pid}`)
    const variables = env.text().trim().split(/\r?\n/)
    const others = variables.filter((line) => !/^(PATH|CASE|EFFECT_CUSTODY_JOBS)=/.test(line))
    assert.deepEqual(others.sort(), ["EMPTY=", "odd.name=a=b 中"])
  },

  *"looks the program up in the spec's PATH"({ start }, io) {
    const folder = yield* scratch
    writeFileSync(join(folder, "ls"), "#!/bin/sh\necho mine\n", { mode: 0o755 })
    const job = yield* start(["ls"], { io, env: { PATH: folder } })
    yield* job.finish
    assert.equal(job.text().trim(), "mine")
  },

  *"names the cause of a failed start, and the next start works"({ start, refusal }, io) {
    const cwd = yield* scratch
    writeFileSync(join(cwd, "plain"), "#!/bin/sh\n", { mode: 0o644 })
    writeFileSync(join(cwd, "orphan"), "#!/no/such/interpreter\n", { mode: 0o755 })
    writeFileSync(join(cwd, "bare"), "echo no shell may run this\n", { mode: 0o755 })
    for (const [argv, options, reason, code] of [
      [["no-such-program"], {}, "NotFound", "ENOENT"],
      [["./plain"], {}, "NotExecutable", "EACCES"],
      [["./orphan"], {}, "NotFound", "ENOENT"],
      [["./bare"], {}, "NotExecutable", "ENOEXEC"],
      [["true"], { cwd: join(cwd, "deleted") }, "BadCwd", "ENOENT"],
      [["true", "x".repeat(3_000_000)], {}, "TooLarge", "E2BIG"],
    ] as const) {
      const error = yield* refusal(argv, { io, cwd, ...options })
      assert.deepEqual([error._tag, error.reason, error.code], ["SpawnError", reason, code], argv[0])
    }
    assert.deepEqual(yield* (yield* start(["true"], { io })).finish, exited(0))
  },

  *"leads a session and group of its own, with no signal ignored or blocked"({ start }, io) {
    const job = yield* start(["sh", "-c", "ps -o pgid= -p $$; kill -PIPE $$"], { io })
    assert.deepEqual(yield* job.finish, signaled("SIGPIPE"))
    assert.equal(Number(job.text()), job.tree.pid)
  },

  *"leaves nothing wherever its start is interrupted"({ engine, spec, tag }, io) {
    const nextTurn = Effect.promise(() => new Promise((resolve) => setImmediate(resolve)))
    for (let turns = 0, finished = 0; finished < 3; turns = Math.ceil(turns * 1.5 + 0.5)) {
      const scope = yield* Scope.make()
      const fiber = yield* Effect.forkChild(Scope.provide(engine.start(spec(["sleep", "30"], { io })), scope))
      for (let turn = 0; turn < turns && fiber.pollUnsafe() === undefined; turn++) yield* nextTurn
      yield* Fiber.interrupt(fiber)
      if (Exit.isSuccess(yield* Fiber.await(fiber))) finished++
      yield* Scope.close(scope, Exit.void)
      assert.deepEqual(tagged(tag), [])
    }
  },

  *"leaves nothing if its scope has already closed"({ engine, spec, tag }, io) {
    const scope = yield* Scope.make()
    yield* Scope.close(scope, Exit.void)
    yield* Effect.exit(Scope.provide(engine.start(spec(["sleep", "30"], { io })), scope))
    assert.deepEqual(tagged(tag), [])
  },

  *"can be asked anything after its scope has closed"({ start }, io) {
    const job = yield* start(["sleep", "30"], { io })
    const { tree } = job
    yield* job.close
    assert.equal(alive(tree.pid), false)
    assert.deepEqual(yield* tree.exit, signaled("SIGKILL"))
    assert.deepEqual(yield* tree.members, [])
    assert.deepEqual(yield* tree.signal("SIGTERM", "tree"), { leader: false, failures: [] })
    assert.deepEqual(yield* tree.ports, [])
    assert.equal(yield* job.type("late"), false)
    tree.outputs.get(1).pause()
    tree.outputs.get(1).resume()
    yield* Effect.all([tree.emptied, tree.drain, tree.release([tree.pid]), tree.setHeld(false), tree.inputs.get(0).end])
    if (tree.terminal) yield* Effect.all([tree.terminal.resize({ cols: 9, rows: 9 }), tree.terminal.canonical])
  },
})
