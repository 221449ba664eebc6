// What a client gives once its link has gone, and while it is going. Large values and a stalled connection are here too.
import { existsSync, readFileSync, writeFileSync } from "node:fs"
import { connect as connectSocket, createServer } from "node:net"
import { setFlagsFromString } from "node:v8"
import { runInNewContext } from "node:vm"
import { describe, expect, it } from "@effect/vitest"
import { Cause, Duration, Effect, Exit, Fiber, Redacted, Stream } from "effect"
import { jobOperations } from "../../packages/custody/src/job/operations/table.ts"
import { alive, scratch, until } from "../support/machine.ts"
import { ownRuntimeFolder, serveCommand } from "../support/transports.ts"
import { connect, daemonSocket } from "./support.ts"

const runtime = ownRuntimeFolder()

const test = (name, body) => it.live(name, () => Effect.scoped(Effect.gen(body)), 120_000)

/** A client whose `cut` kills its server, and waits until the client knows. It cannot connect again. */
const cuttable = Effect.fnUntraced(function* () {
  const pidFile = `${yield* scratch}/pid`
  const client = yield* connect({
    command: ["sh", "-c", 'set -C; echo $$ >"$0" && exec "$@"', pidFile, ...serveCommand()],
  })
  const witness = yield* client.shell.start("sleep 60")
  const kill = Effect.sync(() => process.kill(Number(readFileSync(pidFile, "utf8")), "SIGKILL"))
  return { ...client, cut: Effect.andThen(kill, witness.wait) }
})

/** It asks only for the job's info, so that its result is never fetched. */
const untilEnded = Effect.fnUntraced(function* (job) {
  while ((yield* job.info).status === "running") yield* Effect.sleep(5)
})

const argumentsOf = {
  signal: ["SIGINT"],
  tail: [1],
  search: ["x"],
  write: ["x"],
  answer: [Redacted.make("made-up")],
  type: ["x"],
  paste: ["x"],
  press: ["Enter"],
  resize: [{ cols: 9, rows: 9 }],
  click: [{ row: 0, col: 0 }],
  scroll: [{ direction: "up" }],
  waitFor: [{}],
  expect: [{}],
}

describe.runIf(process.platform === "linux")("a link", () => {
  for (const how of ["close", "cut"]) {
    test(`that goes by a ${how} leaves an ended job its ending, for every handle`, function* () {
      const client = yield* cuttable()
      const [small, large] = yield* Effect.forEach(["echo hi", "seq 100000; exit 3"], (command) =>
        client.terminals.start(command),
      )
      const twin = yield* client.terminals.get(small.id)
      yield* Effect.all([untilEnded(small), untilEnded(large), client[how]])

      for (const job of [small, twin]) {
        const endings = [yield* job.info, yield* job.wait, yield* job.stop()]
        expect(endings).toMatchObject([{ exitCode: 0 }, { exitCode: 0, stdout: "hi\n" }, { status: "exited" }])
      }
      const result = yield* large.wait
      expect([result.exitCode, result.text.endsWith("100000\n"), result.stderr]).toEqual([3, true, ""])
      expect(() => result.stdout).toThrow(/out of reach/)
      expect(client.terminals.snapshot().map(({ exitCode }) => exitCode)).toEqual([0, 3])
      expect(yield* Effect.flip(small.read())).toMatchObject({ _tag: "OutputLost", reason: "LinkLost" })
      expect((yield* Effect.flip(small.write("x")))._tag).toBe("JobEnded")
    })
  }

  test("that goes while a session opens is not taken for a fault of the shell", function* () {
    const { shell, cut } = yield* cuttable()
    const note = `${yield* scratch}/started`
    const opening = yield* Effect.forkChild(shell.session({ wrap: () => ["sh", "-c", ': >"$0"; exec sleep 60', note] }))
    yield* until(() => existsSync(note), "the session's first command")
    yield* cut
    expect(yield* Effect.flip(Fiber.join(opening))).toMatchObject({ _tag: "Refused", reason: "LinkLost" })
  })

  test("that is slow still lets a job's first reader have all of a flood, and one with no reader end", function* () {
    const { shell } = yield* connect()
    const flood = ["head", "-c", `${2 ** 26}`, "/dev/zero"]
    const startSlowly = Effect.gen(function* () {
      const job = yield* shell.start(flood)
      while ((yield* job.info).bytes < 2 ** 23) yield* Effect.sleep(1)
      // These stand for the time that a slow link takes.
      yield* Effect.replicateEffect(job.info, 50)
      return { job, age: Duration.toMillis((yield* job.info).duration) }
    })
    // A busy machine may use up the second that the job waits.
    const { job } = yield* Effect.repeat(startSlowly, { until: ({ age }) => age < 400 })
    expect(yield* Stream.runSum(Stream.map(job.stdout, ({ length }) => length))).toBe(2 ** 26)
    expect((yield* (yield* shell.start(flood)).wait).bytes).toBe(2 ** 26)
  })

  test("that holds is not blamed for a session whose shell fails and leaves a process", function* () {
    const { shell } = yield* connect()
    const wrap = () => ["sh", "-c", "sleep 30 & echo no container >&2; exit 3"]
    const error = yield* Effect.flip(shell.session({ leftovers: "adopt", wrap }))
    expect(error).toMatchObject({ reason: "Session", message: expect.stringContaining("no container") })
  })

  test("that closes with its layer tells how each running job was stopped", function* () {
    const { shell, close } = yield* connect()
    const job = yield* shell.start("echo up; exec sleep 60")
    yield* Effect.andThen(job.expect({ text: "up" }), close)
    expect([yield* job.info, yield* job.wait]).toMatchObject([{ stopReason: "shutdown" }, { stdout: "up\n" }])
  })

  test("that is lost fails every operation in the error channel, but for those that give the ending", function* () {
    const { terminals, cut } = yield* cuttable()
    const job = yield* terminals.start("cat", { pty: true })
    yield* cut
    const outcomes = {}
    for (const name of Object.keys(jobOperations)) {
      const member = typeof job[name] === "function" ? job[name](...(argumentsOf[name] ?? [])) : job[name]
      const outcome = yield* Effect.match(Stream.isStream(member) ? Stream.runDrain(member) : member, {
        onSuccess: ({ status, error }) => `${status} ${error.reason}`,
        onFailure: ({ _tag, reason }) => `${_tag} ${reason}`,
      })
      ;(outcomes[outcome] ??= []).push(name)
    }
    expect(outcomes).toEqual({
      "failed LinkLost": ["info", "wait", "stop"],
      "OutputLost LinkLost": ["read", "tail", "search", "output", "stdout", "stderr", "lines"],
      "Refused LinkLost": expect.arrayContaining(["usage", "processes", "setTimeout", "write", "attach", "waitFor"]),
    })
    for (const call of [job.detach, terminals.get(job.id), terminals.stop(job.id), terminals.remove("other")])
      expect(yield* Effect.flip(call)).toMatchObject({ _tag: "Refused", reason: "LinkLost" })
  })

  test("that is replaced keeps the terminals of a dead server in the list, until they are removed", function* () {
    const { shell, terminals } = yield* connect({ command: serveCommand(), engine: "node" })
    const [ended, running] = [yield* terminals.start("exit 3"), yield* terminals.start("sleep 60", { name: "dev" })]
    yield* ended.wait
    process.kill(Number(yield* shell.string("echo $PPID")), "SIGKILL")
    yield* running.wait
    expect(yield* terminals.list()).toMatchObject([{ exitCode: 3 }, { error: { reason: "LinkLost" } }])
    expect((yield* Effect.flip(terminals.get("dev"))).message).toContain("was lost with its link")
    yield* Effect.andThen(terminals.remove(ended.id), terminals.remove("dev"))
    expect(yield* terminals.list()).toEqual([])
  })

  test("keeps nothing of a keyed start that has joined a running job and closed", function* () {
    const { terminals } = yield* connect()
    const given = []
    const start = Effect.suspend(() => {
      const onLine = () => {}
      given.push(new WeakRef(onLine))
      return terminals.start("sleep 60", { key: "once", onLine })
    })
    yield* Effect.andThen(start, Effect.replicateEffect(Effect.scoped(start), 3))
    setFlagsFromString("--expose-gc")
    const collect = runInNewContext("gc")
    const isKept = () => (collect(), given.map((callback) => callback.deref() !== undefined))
    yield* until(() => isKept().join() === "true,false,false,false", "only the first callback to be kept")
  })

  test("that is closing refuses starts as a local layer does", function* () {
    const seen = new Set()
    for (let round = 0; round < 12; round++) {
      const { shell, close } = yield* connect(round % 2 === 0 ? {} : { client: "app" })
      let runs = 0
      const keepRunning = Effect.forever(
        Effect.map(shell.run(["true"]), ({ status, stopReason = "" }) => (runs++, seen.add(`${status} ${stopReason}`))),
      )
      const callers = yield* Effect.replicateEffect(Effect.forkChild(Effect.exit(keepRunning)), 8)
      yield* Effect.andThen(
        until(() => runs > round),
        close,
      )
      for (const exit of yield* Fiber.joinAll(callers))
        seen.add(Exit.isFailure(exit) && Cause.squash(exit.cause).reason)
    }
    seen.delete("stopped shutdown")
    expect(seen).toEqual(new Set(["ServiceClosed", "exited "]))
  })

  test("does not let a run return while the job that feeds it lives", function* () {
    const { shell } = yield* connect()
    const slowToStop = "trap 'sleep 0.5; exit' TERM; echo $$; while :; do echo more; sleep 0.05; done"
    const producer = Number(yield* shell.string("head -n 1", { stdin: shell.stream(slowToStop) }))
    expect(alive(producer)).toBe(false)
  })

  test("carries a write and a result of any size", function* () {
    const { shell } = yield* connect()
    const job = yield* shell.start("wc -c")
    yield* Effect.andThen(job.write(new Uint8Array(65 * 2 ** 20)), job.endInput)
    expect((yield* job.wait).stdout).toBe(`${65 * 2 ** 20}\n`)
    const { stdout } = yield* shell.run("head -c 91000000 /dev/zero", { maxBuffer: 10 ** 8 })
    expect(stdout === "\0".repeat(91_000_000)).toBe(true)
  })

  test("that is not read is sent only so many events, and the whole list once it is read again", function* () {
    const options = { client: "app", limits: { remembered: 5 } }
    const { terminals } = yield* connect(options)
    // The stalled client's link passes through here, where it can be held up and counted.
    const [path, events] = [`${yield* scratch}/relay`, { count: 0 }]
    let daemon
    const server = createServer((client) => {
      daemon = connectSocket(daemonSocket(runtime))
      daemon.on("data", (bytes) => (events.count += bytes.toString("latin1").split('"info":').length - 1))
      client.pipe(daemon).pipe(client)
    })
    yield* Effect.acquireRelease(
      Effect.callback((resume) => void server.listen(path, () => resume(Effect.void))),
      () => Effect.sync(() => server.close()),
    )
    const script = `${yield* scratch}/pipe.cjs`
    writeFileSync(script, "process.stdin.pipe(require('net').connect(process.argv[2])).pipe(process.stdout)")
    const stalled = yield* connect({ ...options, command: [process.execPath, script, path], linkTimeout: "1 hour" })
    daemon.pause()

    const start = Effect.scoped(Effect.flatMap(terminals.start(["true"]), (job) => job.wait))
    yield* Effect.replicateEffect(start, 2500, { concurrency: 8, discard: true })
    daemon.resume()
    const idsOf = ({ snapshot }) =>
      snapshot()
        .map(({ id, status }) => `${id} ${status}`)
        .sort()
        .join()
    yield* until(() => idsOf(stalled.terminals) === idsOf(terminals), "the lists to agree")
    expect(events.count).toBeLessThan(6000)
  })
})
