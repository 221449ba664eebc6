// `custody ps`, `logs` and `stop`, on real hosts.
import { writeFileSync } from "node:fs"
import { createServer } from "node:net"
import { join } from "node:path"
import { expect } from "@effect/vitest"
import { Context, Effect, Layer } from "effect"
import { TerminalManager } from "effect-custody"
import * as Remote from "effect-custody/remote"
import { alive, until, untilFile } from "../../support/machine.ts"
import { ownRuntimeFolder } from "../../support/transports.ts"
import { custody, otherHost, prints, sees, test } from "./viewing.ts"

const runtime = ownRuntimeFolder()

const steering = /(?!\n)[\p{Cc}\p{Bidi_Control}]/u

test("ps lists jobs, and none of their text acts as an escape", function* ({ shell, terminals }) {
  const odd = "\x1b]0;x\x07\x9b2J\u202e\n\x7f"
  const job = yield* terminals.start(["sh", "-c", "sleep 60", odd], { name: `web${odd}`, pty: true })
  yield* (yield* terminals.start("exit 3", { name: "done" })).wait
  const { stdout: table } = yield* shell.run(custody("ps"))
  expect(table).toMatch(/^ID +NAME +STATUS +PID +AGE +TTY +PORTS +HOST +COMMAND\n/)
  expect(table).toMatch(
    new RegExp(`^${job.id} +web\\\\u001b\\S+ +running +${job.pid} +\\d+s +yes .*\\(${process.pid}\\) `, "m"),
  )
  expect(table).toMatch(/ done +exited 3 /)
  const { stdout: json } = yield* shell.run(custody("ps", "--json"))
  expect(JSON.parse(json)[0]).toMatchObject({
    id: job.id,
    name: `web${odd}`,
    hostPid: process.pid,
    age: expect.any(Number),
  })
  const missing = yield* shell.run(custody("stop", odd))
  expect(missing).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("No job has the id or name") })
  for (const text of [table, json, missing.stderr]) expect(text).not.toMatch(steering)
})

test("a name means the running job, and one that two have is refused", function* (given) {
  const { shell, terminals } = given
  for (const word of ["first", "second"]) yield* (yield* terminals.start(`echo ${word}`, { name: "web" })).wait
  expect((yield* shell.run(custody("logs", "web"))).stdout).toBe("second\n")
  const other = yield* otherHost(given, "web", "sleep 60 # \x1b[2J")
  expect(yield* shell.run(custody("logs", "web"))).toMatchObject({ exitCode: 0, stdout: "" })
  const ours = yield* terminals.start("sleep 60", { name: "web" })
  const { exitCode, stderr } = yield* shell.run(custody("stop", "web"))
  expect(exitCode).toBe(1)
  expect(stderr).toMatch(new RegExp(`2 jobs have the name "web".*\n  ${other.id} .*\n  ${ours.id} `))
  expect(stderr).not.toMatch(steering)
  expect((yield* ours.info).status).toBe("running")
})

test("stop ends the tree, and leaves the owner its notice", function* ({ shell, terminals }) {
  const job = yield* terminals.start("trap '' TERM; sleep 60 & echo child $!.; wait", {
    name: "web",
    grace: "1 minute",
  })
  yield* job.detach
  yield* prints(job, /child \d+\./)
  const child = Number(/\d+/.exec((yield* job.read()).text))
  const { stdout } = yield* shell.run(custody("stop", "--json", "--grace", "0", "web"))
  expect(JSON.parse(stdout)).toMatchObject({ id: job.id, status: "stopped", stopReason: "requested" })
  expect(alive(child)).toBe(false)
  expect((yield* terminals.notices()).map(({ info }) => info.id)).toEqual([job.id])
  expect(yield* shell.run(custody("stop", job.id))).toMatchObject({
    exitCode: 0,
    stdout: `${job.id} was stopped (requested).\n`,
  })
})

test("logs prints text, unless it is asked for the bytes", function* ({ shell, terminals }) {
  const drawn =
    "one\n\x1b[31mtwo\x1b[0m\n\x1b[?1049h\x1b[?1000h\x1b[6n\x1b]0;title\x07full\x1b[?1049l\n10%\r99%\nlast\n"
  const job = yield* terminals.start(["printf", "%s", drawn], { pty: false })
  yield* job.wait
  const { stdout } = yield* shell.run(custody("logs", job.id))
  expect(stdout).toMatch(/^one\ntwo\n.*99%\nlast\n$/s)
  expect(stdout).not.toMatch(steering)
  expect((yield* shell.run(custody("logs", "--raw", job.id))).stdout).toBe(drawn)
  expect((yield* shell.run(custody("logs", "-n", "2", job.id))).stdout).toBe("99%\nlast\n")
  expect((yield* shell.run(custody("logs", "-n", "0", job.id))).stdout).toBe("")
  expect((yield* shell.run(custody("logs", "--lines=-1", job.id))).exitCode).toBe(2)
})

test("logs gives a long log whole, and ends quietly into a closed pipe", function* ({ shell, terminals }) {
  const job = yield* terminals.start("seq 800000", { pty: false })
  yield* job.wait
  const piped = (reader) =>
    shell.run(["bash", "-c", `set -o pipefail; "$@" | ${reader}`, "bash", ...custody("logs", job.id)])
  expect((yield* piped("cksum")).stdout).toBe((yield* shell.run("seq 800000 | cksum")).stdout)
  expect(yield* piped("head -n 1")).toMatchObject({ exitCode: 0, stdout: "1\n", stderr: "" })
})

test("logs -f follows until the job ends", function* ({ terminals, folder }) {
  const script = `printf 'one\\ntw'; ${untilFile("go")}; printf 'o\\n\\033[3'; ${untilFile("on")}; echo 1mthree`
  const job = yield* terminals.start(script, { cwd: folder, pty: true })
  const follower = yield* terminals.start(custody("logs", "-f", job.id), { pty: false })
  yield* prints(follower, "tw")
  writeFileSync(join(folder, "go"), "")
  yield* prints(follower, "two")
  writeFileSync(join(folder, "on"), "")
  expect(yield* follower.wait).toMatchObject({ exitCode: 0, stdout: "one\ntwo\nthree\n" })
})

test("a host that exits with its job first tells its viewers how that ended", function* (given) {
  const { shell, terminals } = given
  const { id } = yield* otherHost(given, "last", "trap 'seq 50000; exit' TERM; echo up; sleep 60 & wait")
  const follower = yield* terminals.start(custody("logs", "-f", id), { pty: false })
  yield* prints(follower, "up")
  expect(yield* shell.run(custody("stop", id))).toMatchObject({ exitCode: 0, stderr: "" })
  expect(yield* follower.wait).toMatchObject({ exitCode: 0, stdout: expect.stringMatching(/\n50000\n$/) })
})

test("a host that is suspended, or of another version, gets a warning", function* (given) {
  const { shell, terminals } = given
  const { host, id } = yield* otherHost(given, "theirs", "echo up; sleep 60")
  const follower = yield* terminals.start(custody("logs", "-f", id), { pty: false })
  yield* prints(follower, "up")
  yield* Effect.acquireRelease(host.signal("SIGSTOP", { to: "leader" }), () => Effect.ignore(host.signal("SIGCONT")))
  const newer = createServer((socket) =>
    socket
      .on("error", () => {})
      .resume()
      .end("effect-custody protocol 999\n"),
  )
  yield* Effect.acquireRelease(
    Effect.callback(
      (resume) => void newer.listen(join(runtime.sockets, "host-1-newer.sock"), () => resume(Effect.void)),
    ),
    () => Effect.sync(() => newer.close()),
  )
  const ours = yield* terminals.start("echo ours")
  const listed = yield* shell.run(custody("ps"))
  expect(listed).toMatchObject({ exitCode: 0, stdout: expect.stringContaining(ours.id) })
  expect(listed.stderr).toMatch(new RegExp(`host-${host.pid}-\\w+.sock was silent`))
  expect(listed.stderr).toContain("speaks version 999")
  expect(yield* shell.run(custody("logs", ours.id))).toMatchObject({ stdout: "ours\n", stderr: "" })
  expect(yield* follower.wait).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("host was silent") })
})

test("ps shows the newest job of a name, and all with --all", function* ({ shell, terminals }) {
  const ended = (options) => Effect.tap(terminals.start("exit 1", options), (job) => job.wait)
  const old = yield* ended({ name: "api" })
  const rest = yield* Effect.forEach([{ name: "api" }, { name: "api", owner: "other" }, {}, {}], ended)
  const shown = (...flags) => Effect.map(shell.string(custody("ps", ...flags)), (text) => text.match(/^job-\S+/gm))
  const ours = (ids) => ids.filter((id) => [old, ...rest].some((job) => job.id === id))
  expect(ours(yield* shown())).toEqual(rest.map(({ id }) => id))
  expect(ours(yield* shown("-a"))).toEqual([old, ...rest].map(({ id }) => id))
  expect(yield* shell.string(custody("ps", "--json"))).not.toContain(`"${old.id}"`)
})

test("stop takes several jobs at once, or none", function* ({ shell, terminals, folder }) {
  // Neither ends before the other has had its signal.
  const start = (name, other) =>
    terminals.start(
      `stop() { touch ${name}; ${untilFile(other)}; exit 7; }; trap stop TERM; echo up; sleep 60 & wait`,
      {
        name,
        cwd: folder,
        grace: "20 seconds",
      },
    )
  const jobs = [yield* start("a", "b"), yield* start("b", "a")]
  for (const job of jobs) yield* prints(job, "up")
  expect(yield* shell.run(custody("stop", "a", "nobody", "b"))).toMatchObject({ exitCode: 1, stdout: "" })
  for (const job of jobs) expect((yield* job.info).status).toBe("running")
  const stopped = JSON.parse(yield* shell.string(custody("stop", "--json", "a", "b", jobs[0].id)))
  expect(stopped).toMatchObject(jobs.map(({ id }) => ({ id, status: "stopped", raw: { exitCode: 7 } })))
  expect((yield* shell.run(custody("stop"))).exitCode).toBe(2)
})

test("logs of several jobs gives whole lines under their names", function* ({ shell, terminals, folder }) {
  const script = `printf 'one\\ntw'; ${untilFile("go")}; printf 'o\\nlast é'`
  const api = yield* terminals.start(script, { name: "api", cwd: folder })
  yield* prints(api, "tw")
  const web = yield* terminals.start(`${untilFile("web")}; echo between`, { name: "w\x1b", cwd: folder })
  const follower = yield* terminals.start(custody("logs", "-f", api.id, web.id), { pty: false })
  yield* prints(follower, "one")
  writeFileSync(join(folder, "web"), "")
  yield* prints(follower, "between")
  writeFileSync(join(folder, "go"), "")
  const [one, two, last] = ["one", "two", "last é"].map((line) => `api     | ${line}\n`)
  const between = "w\\u001b | between\n"
  expect(yield* follower.wait).toMatchObject({ exitCode: 0, stdout: one + between + two + last })
  expect((yield* shell.run(custody("logs", "api", web.id))).stdout).toBe(one + two + last + between)
  expect(yield* shell.run(custody("logs", "api", "nobody"))).toMatchObject({ exitCode: 1, stdout: "" })
})

test("they reach the daemon's jobs", function* ({ shell, terminals, folder }) {
  const daemon = yield* Effect.gen(function* () {
    const far = Context.get(
      yield* Layer.build(Remote.layer({ daemon: true, client: "app", logDir: folder })),
      TerminalManager,
    )
    const job = yield* far.start("echo up; cat", { name: "far", pty: true })
    const viewer = yield* terminals.start(custody("attach", "far"), { pty: true })
    yield* sees(viewer, "up")
    yield* viewer.write("typed\r")
    yield* prints(job, "typed\ntyped")
    const row = JSON.parse((yield* shell.run(custody("ps", "--json"))).stdout).find(({ id }) => id === job.id)
    expect(row.host).toBe("app via daemon")
    expect((yield* shell.run(custody("stop", "far"))).exitCode).toBe(0)
    expect((yield* job.wait).status).toBe("stopped")
    expect((yield* viewer.wait).exitCode).toBe(0)
    return row.hostPid
  }).pipe(Effect.scoped)
  yield* until(() => !alive(daemon), "the daemon to leave")
})
