// `custody logs -f NAME`, while jobs and hosts come and go.
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect } from "@effect/vitest"
import { Context, Effect, Layer } from "effect"
import { TerminalManager } from "effect-custody"
import * as Remote from "effect-custody/remote"
import { alive, until, untilFile } from "../../support/machine.ts"
import { ownRuntimeFolder } from "../../support/transports.ts"
import { custody, otherHost, prints, test } from "./viewing.ts"

ownRuntimeFolder()

const follow = (terminals, ...args) => terminals.start(custody("logs", "-f", ...args), { pty: false })

test("it misses none of ten quick crashes, also of jobs that are not remembered", function* ({ shell, terminals }) {
  const first = yield* terminals.start("printf first; sleep 60", { name: "api" })
  const follower = yield* follow(terminals, "api")
  yield* prints(follower, "first")
  yield* first.stop()
  yield* prints(follower, `${first.id} was stopped (requested). Waiting for the next job named "api".`)
  yield* follower.signal("SIGSTOP")
  yield* shell.run("echo not ours", { name: "api", owner: "other" })
  const crashes = Array.from({ length: 10 }, (_, index) => `crash ${index}\n`)
  for (const crash of crashes) yield* shell.run(`printf '${crash}'; exit 1`, { name: "api" })
  yield* follower.signal("SIGCONT")
  yield* prints(follower, "crash 9")
  expect((yield* follower.stop()).stdout).toBe(`first\n${crashes.join("")}`)
})

test("it says how many jobs it has skipped, if it falls far behind", function* ({ shell, terminals }) {
  const first = yield* terminals.start("echo first; sleep 60", { name: "api" })
  const follower = yield* follow(terminals, "api")
  yield* prints(follower, "first")
  yield* follower.signal("SIGSTOP")
  yield* first.stop()
  for (let run = 1; run <= 110; run++) yield* shell.run(["echo", `run ${run}`], { name: "api" })
  yield* follower.signal("SIGCONT")
  yield* prints(follower, "run 110")
  const { stdout, stderr } = yield* follower.stop()
  expect(stdout.match(/run/g).length + Number(/Skipped (\d+) /.exec(stderr)?.[1])).toBe(110)
})

test("it goes on with a host that comes back", function* (given) {
  const { terminals, folder } = given
  const old = yield* otherHost(given, "api", "echo old; sleep 60")
  const follower = yield* follow(terminals, "--wait", "1m", "-n", "1", "api")
  yield* prints(follower, "old")
  yield* old.host.stop()
  yield* prints(follower, "has gone")
  yield* terminals.start("echo another program; sleep 60", { name: "api" })
  yield* otherHost(given, "api", `echo new; echo er; ${untilFile(join(folder, "go"))}; echo bye`)
  yield* prints(follower, "er\n")
  writeFileSync(join(folder, "go"), "")
  yield* prints(follower, "bye")
  expect((yield* follower.stop()).stdout).toBe("old\nnew\ner\nbye\n")
})

test("it ends once its host has gone for good, and does not delay that", function* (given) {
  const { terminals, folder } = given
  const { host } = yield* otherHost(given, "api", `echo up; ${untilFile(join(folder, "go"))}; seq 50000`)
  const follower = yield* follow(terminals, "--wait", "300ms", "api")
  yield* prints(follower, "up")
  const began = performance.now()
  writeFileSync(join(folder, "go"), "")
  yield* host.wait
  expect(performance.now() - began).toBeLessThan(4500)
  expect(yield* follower.wait).toMatchObject({
    exitCode: 0,
    stdout: expect.stringMatching(/\n50000\n$/),
    stderr: expect.stringContaining("did not come back"),
  })
})

test("a job that is lost with its host gives 2, and the others are still followed", function* (given) {
  const { terminals, folder } = given
  const { host } = yield* otherHost(given, "api", "printf unfinished; sleep 60")
  const web = yield* terminals.start(`echo up; ${untilFile("go")}; echo still`, { name: "web", cwd: folder })
  const alone = yield* follow(terminals, "--wait", "0", "api")
  const follower = yield* follow(terminals, "--wait", "0", "api", web.id)
  yield* prints(alone, "unfinished")
  yield* prints(follower, "web | up")
  yield* host.stop()
  expect((yield* alone.wait).exitCode).toBe(2)
  yield* prints(follower, /custody: api: .*host/)
  writeFileSync(join(folder, "go"), "")
  expect(yield* follower.wait).toMatchObject({ exitCode: 2, stdout: expect.stringContaining("web | still\n") })
})

test("it follows a client of the daemon that comes back", function* ({ shell, terminals, folder }) {
  const client = (name) =>
    Effect.map(Layer.build(Remote.layer({ daemon: true, client: name, logDir: folder, keepFor: 0 })), (context) =>
      Context.get(context, TerminalManager),
    )
  const daemon = yield* Effect.gen(function* () {
    yield* client("keeps the daemon")
    let follower, rows
    for (const word of ["old", "new"]) {
      yield* Effect.gen(function* () {
        yield* (yield* client("app")).start(`echo ${word}; sleep 60`, { name: "api" })
        follower ??= yield* Effect.tap(follow(terminals, "--wait", "1m", "api"), (job) => job.detach)
        yield* prints(follower, `${word}\n`)
        rows = JSON.parse(yield* shell.string(custody("ps", "--json")))
      }).pipe(Effect.scoped)
    }
    expect((yield* follower.stop()).stdout).toBe("old\nnew\n")
    return rows.find(({ name }) => name === "api").hostPid
  }).pipe(Effect.scoped)
  yield* until(() => !alive(daemon), "the daemon to leave")
})
