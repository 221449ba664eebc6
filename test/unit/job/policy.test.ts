// Stops, deadlines and waits, in virtual time.
import { expect, it } from "@effect/vitest"
import { Deferred, Duration, Effect, Fiber, Metric } from "effect"
import { TestClock } from "effect/testing"
import { pipeline } from "effect-custody"
import { random } from "../../support/random.ts"
import { fakeTest } from "../../support/services.ts"
import { transition } from "../../../packages/custody/src/job/manager/lifecycle.ts"

const fork = (effect) => Effect.forkChild(effect, { startImmediately: true })
const after = (time, effect) => Effect.andThen(TestClock.adjust(time), effect)
const statusOf = (job) => Effect.map(job.info, ({ status, stopReason }) => stopReason ?? status)

it("a job has at most one ending, and is stopped only if a stop reached it", () => {
  const { list, pick } = random(6)
  const events = [
    ...["Started", "StopRefused", "Emptied", "Settled"].map((_tag) => ({ _tag })),
    ...["StopDelivered", "Cancelled"].map((_tag) => ({ _tag, reason: "requested" })),
    { _tag: "Exited", exitCode: 0 },
    { _tag: "Signaled", signal: "SIGTERM" },
    { _tag: "Lost", message: "" },
  ]
  for (let run = 0; run < 2000; run++) {
    let state = { _tag: "Pending" }
    for (const event of list(8, () => pick(events))) {
      const next = transition(state, event)
      if (state.ending) expect(next.ending).toBe(state.ending)
      else if (next.ending && event._tag !== "Lost") {
        expect(next.ending.status === "stopped").toBe(state._tag === "Stopping" || event._tag === "Cancelled")
      }
      state = next
    }
  }
})

fakeTest("a stop is TERM and CONT, then KILL after the grace", function* ({ shell, processes }) {
  const job = yield* shell.start(["a"])
  const child = processes[0].fork(["stubborn"])
  child.onSignal = () => "ignore"
  const stop = yield* fork(job.stop())
  yield* TestClock.adjust(4999)
  expect([child.signals, yield* statusOf(job)]).toEqual([["SIGTERM", "SIGCONT"], "running"])
  expect(yield* after(1, Fiber.join(stop))).toMatchObject({
    raw: { signal: "SIGTERM" },
    survivors: [],
    diagnostics: [expect.stringContaining("SIGKILL was sent")],
  })
  expect(child.signals).toEqual(["SIGTERM", "SIGCONT", "SIGKILL"])
})

fakeTest(
  "a descendant that cannot be ended is named and logged, a second after the grace",
  function* ({ shell, processes, logged }) {
    const job = yield* shell.start(["a"])
    const child = processes[0].fork(["sudo", "a b"])
    child.onSignal = () => "refuse"
    const stop = yield* fork(job.stop({ grace: 500 }))
    const result = yield* after(1500, Fiber.join(stop))
    expect(result).toMatchObject({ status: "stopped", survivors: [{ pid: child.pid, command: "sudo 'a b'" }] })
    expect([result.diagnostics.length, logged]).toEqual([
      4,
      [expect.stringMatching(/^Warn: .*SIGKILL/), expect.stringMatching(/^Error: .*sudo/)],
    ])
  },
)

fakeTest("diagnostics are bounded", function* ({ shell, processes }) {
  const job = yield* shell.start(["a"])
  const { onSignal } = processes[0]
  processes[0].onSignal = () => "refuse"
  yield* Effect.replicateEffect(Effect.ignore(job.signal("SIGINT")), 500)
  processes[0].onSignal = onSignal
  const { diagnostics } = yield* job.info
  expect(diagnostics.join("").length).toBeLessThanOrEqual(4096)
  expect(diagnostics.at(-1)).toBe(`${501 - diagnostics.length} more were left out.`)
})

fakeTest("a timeout can be moved and removed", function* ({ shell }) {
  const [moved, removed] = yield* Effect.replicateEffect(shell.start(["a"], { timeout: 100 }), 2)
  yield* after(99, Effect.all([moved.setTimeout(100), removed.setTimeout(undefined)]))
  expect([yield* after(99, statusOf(moved)), yield* after(1, statusOf(moved))]).toEqual(["running", "timeout"])
  expect(yield* after("1 day", statusOf(removed))).toBe("running")
  expect((yield* Effect.flip(moved.setTimeout(1)))._tag).toBe("JobEnded")
})

fakeTest("output restarts the idle timeout", function* ({ shell, processes }) {
  const job = yield* shell.start(["a"], { idleTimeout: 100 })
  yield* after(
    99,
    Effect.sync(() => processes[0].write(".")),
  )
  expect([yield* after(99, statusOf(job)), yield* after(1, statusOf(job))]).toEqual(["running", "idle"])
})

fakeTest("a leftovers function that throws stops the process, and says so", function* ({ shell, processes }) {
  const job = yield* shell.start(["a"], { leftovers: () => JSON.parse("{") })
  const child = processes[0].fork(["b"])
  processes[0].exit(0)
  const result = yield* after(200, job.wait)
  expect([result.exitCode, child.alive, result.diagnostics]).toEqual([
    0,
    false,
    [expect.stringContaining("SyntaxError")],
  ])
})

fakeTest(
  "a caller that goes during the linger takes the leftovers with it",
  function* ({ shell, terminals, processes }) {
    const caller = yield* fork(shell.run(["a"], { leftovers: "adopt" }))
    const child = processes[0].fork(["b"])
    processes[0].exit(0)
    yield* after(100, Fiber.interrupt(caller))
    expect([child.alive, yield* terminals.list()]).toEqual([false, []])
  },
)

fakeTest(
  "a leftover that is at work on the output gets ten seconds, and a daemon is adopted",
  function* ({ shell, processes }) {
    const job = yield* shell.start(["a"])
    const worker = Object.assign(processes[0].fork(["sort"]), { isFinishing: true, holdsOutput: false })
    const daemon = Object.assign(processes[0].fork(["redis"]), { ownSession: true, holdsOutput: false })
    processes[0].exit(0)
    yield* TestClock.adjust(10_199)
    expect(worker.alive).toBe(true)
    expect(yield* after(1, job.wait)).toMatchObject({
      leftovers: [{ action: "stop" }, { action: "adopt" }],
      cutOff: ["stdout"],
      diagnostics: [expect.stringContaining("still at work")],
    })
    expect(daemon.alive).toBe(true)
  },
)

fakeTest("a secret stays masked when it spans an adoption", function* ({ shell, terminals, processes }) {
  const job = yield* shell.start(["a"], { leftovers: "adopt", secrets: ["made-up-value"] })
  const child = processes[0].fork(["b"])
  child.write("is made-up")
  processes[0].exit(0)
  const { text, leftovers } = yield* after(200, job.wait)
  child.write("-value!")
  expect([text, (yield* terminals.stop(leftovers[0].jobId)).text]).toEqual(["is [REDACTED]", "[REDACTED]!"])
})

fakeTest("text is matched across chunks and escapes, from a cursor", function* ({ shell, processes }) {
  const job = yield* shell.start(["a"])
  const waiting = yield* fork(job.waitFor({ text: /ready on \d+\n/ }))
  for (const chunk of ["é re", "a\x1b[", "32mdy\x1b[0m on 80", "\r\nthen ready"]) processes[0].write(chunk)
  const first = yield* Fiber.join(waiting)
  expect(first).toMatchObject({ reason: "text", output: "é ready on 80\nthen ready" })
  expect(yield* job.waitFor({ text: "ready", cursor: first.matchCursor })).toMatchObject({
    reason: "text",
    output: "then ready",
  })
  const late = yield* fork(job.waitFor({ text: "ready", cursor: first.cursor, timeout: 50 }))
  expect(yield* after(50, Fiber.join(late))).toMatchObject({
    reason: "timeout",
    output: "",
    info: { status: "running" },
  })
})

fakeTest("output, input and a resize each restart the quiet period", function* ({ terminals, processes }) {
  const job = yield* terminals.start(["a"], { pty: true })
  const quiet = yield* fork(job.waitFor({ quiet: 100 }))
  for (const activity of [
    Effect.sync(() => processes[0].write(".")),
    job.write("x"),
    job.resize({ cols: 9, rows: 9 }),
  ]) {
    yield* after(99, activity)
  }
  expect(
    yield* after(
      99,
      Effect.sync(() => quiet.pollUnsafe()),
    ),
  ).toBeUndefined()
  expect((yield* after(1, Fiber.join(quiet))).reason).toBe("quiet")
})

fakeTest("what needs a terminal is refused on pipes, and bad arguments are named", function* ({ shell }) {
  const job = yield* shell.start(["a"])
  const failures = (effects) =>
    Effect.forEach(effects, (effect) => Effect.map(Effect.flip(effect), (e) => e.field ?? e.reason))
  const needTerminal = [job.screen, job.press("a"), job.resize({ cols: 1, rows: 1 }), job.waitFor({ screen: "a" })]
  expect(yield* failures(needTerminal)).toEqual(Array(4).fill("NotATerminal"))
  const bad = [
    job.press("a", "Nope"),
    job.signal("TERM"),
    job.write(1),
    job.waitFor({ port: 0 }),
    job.resize({ cols: 1 }),
    job.tail(0),
  ]
  expect(yield* failures(bad)).toEqual(["keys.1", "signal", "input", "port", "size.rows", "lines"])
  expect(yield* failures([Effect.andThen(job.endInput, job.write("x"))])).toEqual(["InputClosed"])
})

fakeTest("one release that fails or is slow does not skip the others", function* ({ shell, logged }) {
  const job = yield* shell.start(["a"])
  const slow = yield* Deferred.make<void>()
  let released = 0
  for (const release of [Effect.die("broken"), Deferred.await(slow), Effect.sync(() => released++)]) {
    yield* job.bind(Effect.addFinalizer(() => release))
  }
  yield* job.stop()
  yield* TestClock.adjust("6 seconds")
  expect([released, logged]).toEqual([1, [expect.stringContaining("broken"), expect.stringContaining("slow")]])
  yield* Deferred.succeed(slow, undefined)
})

fakeTest("releasing a binding stops the job only on request", function* ({ shell }) {
  const job = yield* shell.start(["a"])
  yield* (yield* job.bind(Effect.void)).release
  expect(yield* statusOf(job)).toBe("running")
  yield* (yield* job.bind(Effect.void, { stopOnRelease: true })).release
  expect(yield* statusOf(job)).toBe("requested")
})

fakeTest("endings are counted in metrics", function* ({ shell }) {
  const stopped = Effect.map(
    Metric.snapshot,
    (all) => all.find(({ id }) => id === "custody_jobs_ended")?.state.occurrences.get("stopped") ?? 0,
  )
  const before = yield* stopped
  yield* Effect.scoped(shell.start(["a"]))
  expect(yield* stopped).toBe(before + 1)
})

fakeTest("a later stop can shorten the grace, and the first reason stands", function* ({ shell, processes }) {
  const job = yield* shell.start(["a"])
  processes[0].onSignal = () => "ignore"
  yield* fork(job.stop({ grace: "1 hour", reason: "limit" }))
  expect(yield* job.stop({ grace: 0 })).toMatchObject({ stopReason: "limit", raw: { signal: "SIGKILL" } })
})

fakeTest("a wait's timeout holds while leftovers are being stopped", function* ({ shell, processes }) {
  const job = yield* shell.start(["a"])
  const child = processes[0].fork(["b"])
  child.onSignal = () => "ignore"
  const waiting = yield* fork(job.waitFor({ quiet: 100, timeout: 400 }))
  processes[0].exit(0)
  expect((yield* after(400, Fiber.join(waiting))).reason).toBe("timeout")
  child.exit(0)
})

fakeTest("a timeout waits for a slow reader, and a stop does for a second", function* ({ shell, processes }) {
  const onOutput = () => Effect.sleep("1 minute")
  const [timed, stopped] = yield* Effect.replicateEffect(shell.start(["a"], { timeout: 100, onOutput }), 2)
  for (const process of processes) process.write("last words")
  const stopping = yield* after("10 seconds", fork(stopped.stop()))
  expect(yield* after(1000, Fiber.join(stopping))).toMatchObject({
    stopReason: "timeout",
    diagnostics: [expect.stringContaining("missed the last 10 bytes")],
  })
  expect([processes[0].alive, yield* statusOf(timed)]).toEqual([false, "running"])
  expect(yield* after("1 minute", timed.wait)).toMatchObject({ stopReason: "timeout", diagnostics: [] })
})

fakeTest(
  "after an exit a slow reader outlasts the timeout, and does not hold up a binding",
  function* ({ shell, processes }) {
    const seen = []
    const onOutput = ({ data }) =>
      Effect.delay(
        Effect.sync(() => seen.push(String(Buffer.from(data)))),
        "1 minute",
      )
    const job = yield* shell.start(["a"], { timeout: 100, onOutput })
    yield* job.bind(Effect.addFinalizer(() => Effect.sync(() => seen.push("released"))))
    processes[0].write("last words")
    processes[0].exit(0)
    expect(yield* after("1 minute", job.wait)).toMatchObject({ exitCode: 0, diagnostics: [] })
    expect(seen).toEqual(["released", "last words"])
  },
)

fakeTest("a parent that handles the signal has it to itself for most of the grace", function* ({ shell, processes }) {
  const job = yield* shell.start(["a"], { stopSignal: "SIGINT", grace: 1250 })
  const [parent, child] = [processes[0], processes[0].fork(["b"])]
  parent.handlesSignals = true
  for (const process of [parent, child]) process.onSignal = () => "ignore"
  const stop = yield* fork(job.stop())
  const cleanup = yield* after(
    500,
    Effect.sync(() => parent.fork(["cleanup"])),
  )
  yield* TestClock.adjust(490)
  expect([parent.signals, child.signals]).toEqual([["SIGINT", "SIGCONT"], ["SIGCONT"]])
  yield* TestClock.adjust(40)
  expect([parent.signals.length, child.signals, cleanup.signals]).toEqual([2, ["SIGCONT", "SIGINT"], []])
  expect((yield* after(220, Fiber.join(stop))).raw).toEqual({ signal: "SIGKILL" })
  expect(child.signals).toEqual(["SIGCONT", "SIGINT", "SIGKILL"])
})

fakeTest("with the order leader, the rest wait for as long as the leader lives", function* ({ shell, processes }) {
  const job = yield* shell.start(["a"], { stopOrder: "leader" })
  const child = processes[0].fork(["b"])
  processes[0].onSignal = () => "ignore"
  const stop = yield* fork(job.stop())
  expect(
    yield* after(
      1999,
      Effect.sync(() => child.alive),
    ),
  ).toBe(true)
  processes[0].exit(0)
  expect([(yield* Fiber.join(stop)).status, child.signals]).toEqual(["stopped", ["SIGCONT", "SIGTERM"]])
})

fakeTest("the fake engine has pipelines, usage and a limit", function* ({ shell, processes }) {
  const job = yield* shell.start(pipeline(["a"], ["b"]), { maxMemory: 100 })
  processes[0].write("passed on")
  Object.assign(processes[1], { cpu: 7, memory: 60 })
  expect([processes[1].input, (yield* job.usage).memory]).toEqual(["passed on", 60])
  processes[0].memory = 41
  expect(yield* job.wait).toMatchObject({
    stopReason: "limit",
    stages: [{ command: "a" }, { command: "b" }],
    usage: { cpu: Duration.millis(7), peakMemory: 101 },
  })
})
