// `ready` and `restart`.
import { chmodSync, existsSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect } from "@effect/vitest"
import { Effect, Exit, Fiber, Redacted, Scope, Stream } from "effect"
import { freePort } from "../../packages/tools/freePort.ts"
import { alive, need, until, untilFile } from "../support/machine.ts"
import { onEachEngine } from "../support/services.ts"

/** It listens only once it has said that it is starting, and then answers with this status. */
const server = (port = 0, status = 200) => [
  process.execPath,
  "-e",
  `console.log("starting"); setTimeout(() => process.exit(), 60e3)
  setTimeout(() => http.createServer((_, r) => r.writeHead(${status}).end()).listen(${port}, "127.0.0.1"), 100)`,
]
const sleeper = "echo up; exec sleep 60"
const up = { text: "up" }
const running = (jobs) => Effect.map(jobs.list(), (all) => all.filter(({ status }) => status === "running"))

onEachEngine((test) => {
  test("a start returns once all of its conditions hold", function* ({ shell, terminals }) {
    yield* shell.start(server(), { name: "web", ready: { port: "any", text: "starting" } })
    expect(yield* terminals.list()).toMatchObject([{ name: "web", ports: [expect.any(Number)] }])
    const chatty = yield* shell.start("sleep .3; echo up; sleep .1; echo more; sleep 60", {
      ready: { ...up, quiet: 250 },
    })
    expect((yield* chatty.read()).text).toBe("up\nmore\n")
    expect((yield* chatty.expect(up)).match).toBe("up")
  })

  test("a job that is not ready is gone when its start fails, and leaves no notice", function* ({ terminals, jobs }) {
    const port = yield* freePort
    const url = `http://127.0.0.1:${port}/health?token=made-up`
    const ready = { text: "starting", url, port: 1, timeout: "3 seconds" }
    const late = yield* Effect.flip(terminals.start(server(port, 401), { ready }))
    expect(late).toMatchObject({ _tag: "WaitFailed", reason: "timeout" })
    expect(late.message).toContain(
      `Timed out after 3 s waiting for port 1 (the job listens on ${port}), and for http://127.0.0.1:${port}/health?…, which last answered 401.`,
    )
    const ended = yield* Effect.flip(terminals.start("echo no config; exit 3", { ready: up }))
    expect(ended.message).toMatch(/^The job exited with code 3 during the wait for the text "up"\. .*:\nno config$/)
    expect([yield* running(jobs), yield* terminals.notices()]).toEqual([[], []])
  })

  test("an interrupted wait stops the job before its scope closes", function* ({ shell, jobs }) {
    const lines = []
    const fiber = yield* Effect.forkChild(
      shell.start(sleeper, { ready: { text: "never" }, onLine: () => lines.push(1) }),
    )
    yield* Effect.andThen(
      until(() => lines.length > 0),
      Fiber.interrupt(fiber),
    )
    expect(yield* running(jobs)).toEqual([])
  })

  test("a ready that could never hold is refused", function* ({ shell, jobs }) {
    for (const [options, field] of [
      [{ ready: {} }, "ready"],
      [{ ready: { prot: 80 } }, "ready.prot"],
      [{ ready: { screen: "x" } }, "ready.screen"],
      [{ ready: { port: "any", portOwner: "anyone" } }, "ready.port"],
      [{ ready: up, stdout: "ignore", stderr: "ignore" }, "ready.text"],
    ])
      expect((yield* Effect.flip(shell.start(sleeper, options))).field).toBe(field)
    expect(yield* jobs.list()).toEqual([])
  })

  test("a key is free after a start that was not ready, and gives no ended job as ready", function* ({
    terminals,
    folder,
  }) {
    const start = terminals.start(`[ -e fixed ] || exit; ${sleeper}`, { key: "k", cwd: folder, ready: up })
    expect((yield* Effect.flip(start)).reason).toBe("ended")
    writeFileSync(join(folder, "fixed"), "")
    const job = yield* start
    expect((yield* start).id).toBe(job.id)
    yield* job.stop()
    expect((yield* Effect.flip(start)).reason).toBe("KeyConflict")
    expect((yield* terminals.restart(job.id)).id).toBe((yield* start).id)
  })

  test("a restart frees the port first, waits until it is ready, and keeps the callbacks", function* ({
    shell,
    terminals,
  }) {
    const [port, lines] = [yield* freePort, []]
    const old = yield* shell.start(server(port), {
      name: "web",
      ready: { port },
      onLine: ({ text }) => lines.push(text),
    })
    const next = yield* terminals.restart("web")
    expect(yield* old.wait).toMatchObject({ status: "stopped", stopReason: "restart" })
    expect((yield* terminals.list()).at(-1)).toMatchObject({ id: next.id, name: "web", ports: [port], detached: false })
    expect([lines, yield* terminals.notices()]).toEqual([["starting", "starting"], []])
  })

  test("the new job has the old one's owner and its place in that scope, also after a crash", function* ({
    shell,
    terminals,
  }) {
    const [scope, lines] = [yield* Scope.make(), []]
    const service = (name) =>
      shell.start(`trap 'echo ${name}; exit' TERM; echo up; sleep 60 & wait`, {
        name,
        ready: up,
        onLine: ({ text }) => lines.push(text),
      })
    const [database] = yield* Scope.provide(Effect.all([service("database"), service("api")]), scope)
    yield* Effect.andThen(database.signal("SIGKILL"), database.wait)
    const { pid } = yield* Effect.scoped(terminals.restart("database"))
    expect(alive(pid)).toBe(true)
    yield* Scope.close(scope, Exit.void)
    expect([lines.slice(3), alive(pid)]).toEqual([["api", "database"], false])
    expect(yield* Effect.flip(terminals.restart("database"))).toMatchObject({ _tag: "Refused", reason: "CallerClosed" })

    const kept = yield* Effect.scoped(
      Effect.tap(shell.start("cat; sleep 60", { stdin: "input\n" }), (job) => job.detach),
    )
    const again = yield* terminals.restart(kept.id)
    expect((yield* again.expect({ text: "input" })).info).toMatchObject({ detached: true, status: "running" })
  })

  test("a restart that fails says so, leaves nothing running, and can be tried again", function* ({
    terminals,
    jobs,
    folder,
  }) {
    const script = join(folder, "serve")
    const write = (text) => (writeFileSync(script, `#!/bin/sh\n${text}`), chmodSync(script, 0o755))
    write(sleeper)
    yield* terminals.start([script], { name: "web", ready: { ...up, timeout: "2 seconds" } })
    for (const [change, error] of [
      [() => rmSync(script), { _tag: "SpawnError", reason: "NotFound" }],
      [() => write("exit 3"), { _tag: "WaitFailed", reason: "ended" }],
      [() => write("exec sleep 60"), { _tag: "WaitFailed", reason: "timeout" }],
    ]) {
      change()
      expect([yield* Effect.flip(terminals.restart("web")), yield* running(jobs)]).toMatchObject([error, []])
    }
    write(sleeper)
    expect((yield* (yield* terminals.restart("web")).info).status).toBe("running")
    expect((yield* Effect.flip(terminals.restart("other")))._tag).toBe("JobNotFound")
  })

  test("restarts at once give one job, and one that is interrupted goes on", function* ({ terminals, jobs, folder }) {
    const slow = `trap ': >stopping; ${untilFile("go")}; exit' TERM; echo up; sleep 60 & wait`
    const first = yield* terminals.start(slow, { name: "web", cwd: folder, ready: up })
    const interrupted = yield* Effect.forkChild(terminals.restart("web"))
    yield* Effect.andThen(
      until(() => existsSync(join(folder, "stopping"))),
      Fiber.interrupt(interrupted),
    )
    const joined = yield* Effect.forkChild(terminals.restart(first.id), { startImmediately: true })
    yield* jobs.list()
    writeFileSync(join(folder, "go"), "")
    const { id } = yield* Fiber.join(joined)
    expect((yield* jobs.list()).map((job) => `${job.id} ${job.status}`)).toEqual([
      `${first.id} stopped`,
      `${id} running`,
    ])
  })

  test("a start that is not yet ready follows a restart, and so does detach", function* ({ terminals, folder }) {
    const slow = `[ -e second ] && echo up; : >second; exec sleep 60`
    const starting = yield* Effect.forkChild(terminals.start(slow, { name: "web", cwd: folder, ready: up }))
    yield* until(() => existsSync(join(folder, "second")))
    const second = yield* terminals.restart("web")
    expect((yield* Fiber.join(starting)).id).toBe(second.id)
    // The old id stands for the newest job, whose notice is then the one that is taken.
    const third = yield* terminals.restart((yield* terminals.list())[0].id)
    yield* second.detach
    expect([(yield* third.info).detached, yield* terminals.notices()]).toEqual([true, []])
  })

  test("a restart also stops the daemon that the old job has left", function* ({ shell, terminals, jobs, context }) {
    need(context, "setsid")
    const job = yield* shell.start("setsid sleep 60 >/dev/null 2>&1 &", { name: "daemon" })
    const [{ pid, jobId }] = (yield* job.wait).leftovers
    expect((yield* Effect.flip(terminals.restart(jobId))).reason).toBe("NotRestartable")
    yield* (yield* terminals.restart("daemon")).wait
    expect([alive(pid), (yield* running(jobs)).length]).toEqual([false, 1])
    expect(yield* (yield* terminals.get(jobId)).wait).toMatchObject({ stopReason: "restart" })
  })

  test("a restart masks the secrets of the job that feeds it", function* ({ shell, terminals }) {
    const stdin = shell.stream("echo $A", { env: { A: Redacted.make("made-up") } })
    yield* (yield* terminals.start(["cat"], { name: "cat", stdin })).wait
    expect((yield* (yield* terminals.restart("cat")).wait).text).toBe("[REDACTED]\n")
  })

  test("a start that finds a detached job by its key gets its lines from then on", function* ({ terminals }) {
    const lines = []
    const start = (onLine) =>
      Effect.scoped(Effect.tap(terminals.start(["cat"], { key: "k", onLine }), (job) => job.detach))
    yield* start(undefined)
    for (const tag of ["first", "second"]) {
      const job = yield* start(({ text }) => lines.push(`${tag} ${text}`))
      yield* Effect.andThen(
        job.write("line\n"),
        until(() => lines.includes(`${tag} line`)),
      )
    }
    expect(lines).toEqual(["first line", "second line"])
  })

  test("a scope keeps nothing of a job that is forgotten", function* ({ terminals }) {
    const scope = yield* Effect.scope
    const held = () => (scope.state.finalizers?.size ?? 0) + (scope.state.finalizer ? 1 : 0)
    const before = held()
    yield* Stream.runDrain((yield* terminals.start("true", { name: "once" })).stdout)
    expect(held()).toBe(before + 1)
    yield* Effect.andThen(
      terminals.remove("once"),
      until(() => held() === before),
    )
  })
})
