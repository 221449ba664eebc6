// `custody restart`, on a host that serves and on the daemon.
import { rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect } from "@effect/vitest"
import { Context, Effect, Layer } from "effect"
import { TerminalManager } from "effect-custody"
import * as Remote from "effect-custody/remote"
import { alive, until, untilFile } from "../../support/machine.ts"
import { ownRuntimeFolder } from "../../support/transports.ts"
import { custody, prints, test } from "./viewing.ts"

ownRuntimeFolder()

/** Restarts a job of `owner` under a follower, and gives the pid of its host. */
const restartsOne = Effect.fnUntraced(function* ({ shell, terminals }, owner) {
  const old = yield* owner.start("trap '' TERM; echo up $$.; sleep 60", { name: "api", grace: "20 seconds" })
  yield* old.detach
  const follower = yield* terminals.start(custody("logs", "-f", "api"), { pty: false })
  yield* prints(follower, `up ${old.pid}.`)
  const next = JSON.parse(yield* shell.string(custody("restart", "--json", "--grace", "0", "api")))
  expect(next).toMatchObject({ name: "api", status: "running", detached: true })
  expect(alive(old.pid)).toBe(false)
  expect((yield* owner.notices()).map(({ info }) => info)).toMatchObject([{ id: old.id, stopReason: "restart" }])
  yield* prints(follower, `up ${next.pid}.`)
  const rows = JSON.parse(yield* shell.string(custody("ps", "--json"))).filter(({ name }) => name === "api")
  expect(rows).toMatchObject([{ id: next.id }])
  yield* shell.string(custody("stop", "--grace", "0", "api"))
  return rows[0].hostPid
})

test("it restarts a job, and leaves the owner its notice", function* (given) {
  yield* restartsOne(given, given.terminals)
})

test("it restarts a job of the daemon", function* (given) {
  const remote = Layer.build(Remote.layer({ daemon: true, client: "app", logDir: given.folder }))
  const daemon = yield* Effect.scoped(
    Effect.flatMap(remote, (far) => restartsOne(given, Context.get(far, TerminalManager))),
  )
  yield* until(() => !alive(daemon), "the daemon to leave")
})

test("a job that does not start or get ready is reported, and the others restart", function* (given) {
  const { shell, terminals, folder } = given
  const program = join(folder, "program")
  writeFileSync(program, "#!/bin/sh\nsleep 60\n", { mode: 0o755 })
  yield* terminals.start([program], { name: "gone" })
  const once = "mkdir once || exit 3; echo up; sleep 60"
  yield* terminals.start(once, { name: "once", cwd: folder, ready: { text: "up" } })
  const good = yield* terminals.start("sleep 60", { name: "good" })
  expect(yield* shell.run(custody("restart", "good", "nobody"))).toMatchObject({ exitCode: 1, stdout: "" })
  expect((yield* good.info).status).toBe("running")
  rmSync(program)
  const { exitCode, stdout, stderr } = yield* shell.run(custody("restart", "gone", "once", "good"))
  expect(exitCode).toBe(2)
  expect(stdout).toMatch(/^good was restarted as job-\S+, which is running.\n$/)
  expect(stderr).toMatch(/^custody: gone: .*program/m)
  expect(stderr).toMatch(/^custody: once: .*code 3/m)
  expect(stderr).not.toContain("\\n")
  expect(yield* shell.run(custody("logs", "gone"))).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("never started"),
  })
})

test("during a restart the name means the new job, so a stop cancels it", function* (given) {
  const { shell, terminals, jobs, folder } = given
  const script = `stop() { echo stopping; ${untilFile("go")}; exit; }; trap stop TERM; echo up; sleep 60 & wait`
  const old = yield* terminals.start(script, { name: "api", cwd: folder, grace: "20 seconds" })
  yield* prints(old, "up")
  const restarting = yield* shell.start(custody("restart", "api"))
  yield* prints(old, "stopping")
  const stopping = yield* shell.start(custody("stop", "api"))
  const next = jobs.internals.runtime.registry.listed().findLast(({ plan }) => plan.name === "api")
  yield* until(() => next.requests.stop !== undefined, "the stop to reach the new job")
  writeFileSync(join(folder, "go"), "")
  expect(yield* stopping.wait).toMatchObject({ exitCode: 0, stdout: `${next.id} was stopped (requested).\n` })
  expect(next.info.pid).toBeUndefined()
  expect((yield* restarting.wait).exitCode).toBe(2)
})
