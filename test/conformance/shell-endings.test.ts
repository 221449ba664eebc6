// How jobs end, and what they leave.
import { existsSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { expect } from "@effect/vitest"
import { Deferred, Effect, Fiber } from "effect"
import { releaseSharedDaemons } from "effect-custody"
import { alive, need, until } from "../support/machine.ts"
import { slept } from "../support/processes.ts"
import { onEachEngine } from "../support/services.ts"

/** Starts a script in the current scope, and waits for its first line. */
const startUp = (shell, script, options = {}) =>
  Effect.tap(shell.start(script, options), (job) => job.waitFor({ text: "\n" }))

const killLater = (pid) => Effect.addFinalizer(() => Effect.sync(() => alive(pid) && process.kill(pid, "SIGKILL")))

onEachEngine((test) => {
  test("a process that leaves the session is named and stopped", function* ({ shell, logged, context }) {
    need(context, "setsid")
    const result = yield* shell.run(`setsid sleep 60 & ${slept}; echo done`)
    expect(result).toMatchObject({ status: "exited", exitCode: 0, stdout: "done\n", survivors: [] })
    expect(result.leftovers).toEqual([{ pid: expect.any(Number), command: "sleep 60", action: "stop" }])
    expect(alive(result.leftovers[0].pid)).toBe(false)
    expect(logged).toEqual([expect.stringMatching(/^Warn: .*\(sleep 60\)/)])
  })

  test("a job that ignores TERM is killed after the grace, and its output is kept", function* ({ shell }) {
    const job = yield* Effect.scoped(startUp(shell, "trap '' TERM INT; echo up; sleep 60", { grace: 100 }))
    expect(alive(job.pid)).toBe(false)
    expect(yield* job.wait).toMatchObject({ stopReason: "interrupted", raw: { signal: "SIGKILL" }, stdout: "up\n" })
  })

  test("closing a scope returns only when a stubborn descendant is dead", function* ({ shell }) {
    const script = `sh -c "trap '' TERM; echo \\$\\$; sleep 60" & wait`
    const job = yield* Effect.scoped(startUp(shell, script, { grace: 200 }))
    expect(alive(Number((yield* job.read()).text))).toBe(false)
  })

  test("a suspended job ends without waiting out the grace", function* ({ shell }) {
    const job = yield* shell.start("kill -STOP $$", { grace: "1 hour", timeout: "50 seconds" })
    yield* until(Effect.map(shell.string(["ps", "-o", "stat=", "-p", `${job.pid}`]), (state) => state.includes("T")))
    expect(yield* job.stop()).toMatchObject({ status: "stopped", raw: { signal: "SIGTERM" } })
  })

  test("what a job writes while it is being stopped is all kept", function* ({ shell }) {
    const script = "trap 'head -c 1000000 /dev/zero; exit' TERM; sleep 60 & " + `${slept}; echo >&2; wait`
    const job = yield* startUp(shell, script, { grace: "1 minute" })
    const result = yield* job.stop()
    expect([result.stdout.length, result.bytes - result.stderr.length]).toEqual([1_000_000, 1_000_000])
    expect((yield* job.read()).data).toHaveLength(result.bytes)
  })

  test("a timeout is a stop, even if the job then exits with 0", function* ({ shell }) {
    const job = yield* startUp(shell, "trap 'exit 0' TERM; sleep 60 & echo up; wait", { grace: 500 })
    yield* job.setTimeout(10)
    const result = yield* job.wait
    expect(result).toMatchObject({ status: "stopped", stopReason: "timeout", raw: { exitCode: 0 } })
    expect(result).not.toHaveProperty("exitCode")
    expect(yield* shell.run("sleep 60", { timeout: 20 })).toMatchObject({ status: "stopped", stopReason: "timeout" })
    expect(yield* shell.run("sleep 60", { idleTimeout: 20 })).toMatchObject({ status: "stopped", stopReason: "idle" })
  })

  test("a signal that is not our stop is told apart from an exit code", function* ({ shell }) {
    const killed = "echo partial; kill -KILL $$"
    expect(yield* shell.run(killed)).toMatchObject({ status: "signaled", signal: "SIGKILL", stdout: "partial\n" })
    expect(yield* Effect.flip(shell.string(killed))).toMatchObject({ _tag: "CommandFailed", reason: "Signaled" })
    expect(yield* shell.run("exit 143")).toMatchObject({ status: "exited", exitCode: 143 })
    const job = yield* shell.start(["sleep", "60"])
    yield* job.signal("SIGUSR1")
    expect(yield* job.wait).toMatchObject({ status: "signaled", signal: "SIGUSR1" })
  })

  test("a leftover that finishes within the linger is no leftover, and its output counts", function* ({ shell }) {
    const result = yield* shell.run("(sleep .05; echo late) & echo early", { linger: "1 minute" })
    expect(result).toMatchObject({ stdout: "early\nlate\n", leftovers: [] })
  })

  test("output does not extend the linger", function* ({ shell }) {
    const result = yield* shell.run("(for i in $(seq 6000); do echo tick; sleep .01; done) &", { linger: 50 })
    expect(result.status).toBe("exited")
    expect(result.leftovers).not.toEqual([])
  })

  test("adopted leftovers become a job with the same owner", function* ({ shell, terminals, folder }) {
    const script =
      "(for i in $(seq 3000); do [ -e go ] && break; sleep .02; done; echo late; touch survived) & echo early"
    const result = yield* shell.run(script, { leftovers: "adopt", cwd: folder, owner: "me", linger: 0 })
    expect(result).toMatchObject({ exitCode: 0, stdout: "early\n" })
    const [{ jobId }] = result.leftovers
    expect(yield* terminals.list()).toMatchObject([{ id: jobId, kind: "leftovers", owner: "me", status: "running" }])

    yield* shell.run("touch go", { cwd: folder })
    const adopted = yield* (yield* terminals.get(jobId)).wait
    expect(adopted).toMatchObject({ status: "exited", stdout: "late\n" })
    expect(readFileSync(adopted.logPath, "utf8")).toBe("late\n")
    expect(existsSync(join(folder, "survived"))).toBe(true)
  })

  test("a function picks an action for each leftover", function* ({ shell, terminals }) {
    const actions = { 61: "stop", 62: "adopt", 63: "release" }
    const script = `for n in 61 62 63; do sleep $n & ${slept}; done`
    const { leftovers } = yield* shell.run(script, { linger: 0, leftovers: ({ argv }) => actions[argv[1]] })
    const [stopped, adopted, released] = leftovers.toSorted((a, b) => a.command.localeCompare(b.command))
    yield* killLater(released.pid)
    expect([stopped, adopted, released].map(({ action, pid }) => [action, alive(pid)])).toEqual([
      ["stop", false],
      ["adopt", true],
      ["release", true],
    ])
    expect(yield* terminals.stop(adopted.jobId)).toMatchObject({ status: "stopped", stopReason: "requested" })
    expect([alive(adopted.pid), alive(released.pid)]).toEqual([false, true])
  })

  test("a shared daemon is released, and its neighbour is not", function* ({ shell }) {
    const script = `(exec -a gpg-agent sleep 60) & ${slept}; sleep 60 & ${slept}`
    const { leftovers } = yield* shell.run(script, { linger: 0, leftovers: releaseSharedDaemons() })
    for (const { pid, action } of leftovers) if (action === "release") yield* killLater(pid)
    expect(Object.fromEntries(leftovers.map(({ command, pid }) => [command, alive(pid)]))).toEqual({
      "gpg-agent 60": true,
      "sleep 60": false,
    })
  })

  test("a leftover in bubblewrap goes by its own command", function* ({ shell, terminals, context }) {
    need(context, "bwrap")
    const wrap = (argv) => ["bwrap", "--dev-bind", "/", "/", "--proc", "/proc", "--unshare-pid", "--", ...argv]
    const { leftovers } = yield* shell.run(`sleep 60 & ${slept}`, { wrap, leftovers: "adopt", grace: 200 })
    expect([...leftovers, ...terminals.snapshot()].map(({ command }) => command)).toEqual(["sleep 60", "sleep 60"])
  })

  test("interruption reaches a command inside bubblewrap", function* ({ shell, context }) {
    need(context, "bwrap")
    const wrap = (argv) => ["bwrap", "--dev-bind", "/", "/", "--unshare-pid", "--new-session", "--", ...argv]
    const seconds = `60.${process.pid}${Date.now()}`
    const inside = Effect.map(shell.string(["ps", "-A", "-o", "args="]), (all) =>
      all.split("\n").filter((line) => line === `sleep ${seconds}`),
    )
    const up = yield* Deferred.make<string>()
    const onOutput = ({ data }) => Deferred.succeed(up, Buffer.from(data).toString())
    const caller = yield* Effect.forkChild(
      shell.run(`echo $$; sleep ${seconds} & wait`, { wrap, onOutput, grace: 200 }),
    )
    expect(yield* Deferred.await(up), "the pid in its own namespace").toBe("2\n")
    yield* until(Effect.map(inside, ({ length }) => length === 1))
    yield* Fiber.interrupt(caller)
    expect(yield* inside).toEqual([])
  })
})
