import { expect } from "@effect/vitest"
import { Effect, Fiber, Result, Stream } from "effect"
import { fakeTest } from "../../support/services.ts"

/** Lets every fiber that can run do so. */
const settle = Effect.replicateEffect(Effect.yieldNow, 10)
const fork = (effect) => Effect.tap(Effect.forkChild(effect, { startImmediately: true }), settle)
const ids = (notices) => notices.map(({ info }) => info.id)

fakeTest(
  "the cap holds under concurrent starts, and refuses rather than evicts",
  function* ({ terminals, shell, processes }) {
    const starts = yield* Effect.replicateEffect(Effect.result(terminals.start(["a"])), 10, { concurrency: 10 })
    expect(starts.filter(Result.isFailure).map(({ failure }) => failure.reason)).toEqual(
      Array(7).fill("TooManyTerminals"),
    )
    expect(processes.map(({ alive }) => alive)).toEqual([true, true, true])
    yield* Effect.all([shell.start(["b"]), starts[0].success.stop(), terminals.start(["a"])])
  },
  { limits: { terminals: 3 }, script: { onStart: () => Effect.yieldNow } },
)

fakeTest("jobs are found by id or name, within their owner", function* ({ terminals }) {
  const start = (owner) => terminals.start(["a"], { name: "dev", owner })
  const [mine, yours] = [yield* start("me"), yield* start("you")]
  expect((yield* Effect.flip(start("me"))).reason).toBe("NameTaken")
  expect((yield* terminals.get("dev", { owner: "me" })).id).toBe(mine.id)
  for (const reach of [terminals.get, terminals.stop, terminals.remove]) {
    expect((yield* Effect.flip(reach(yours.id, { owner: "me" })))._tag).toBe("JobNotFound")
  }
  expect((yield* Effect.flip(terminals.remove(mine.id))).reason).toBe("StillRunning")
  yield* Effect.all([mine.stop(), terminals.remove(mine.id)])
  expect(terminals.snapshot()).toMatchObject([{ id: yours.id, name: "dev", command: "a", cwd: process.cwd() }])
})

fakeTest("stop takes a list or an owner, and a mistake stops nothing", function* ({ terminals, processes }) {
  const [first] = yield* Effect.forEach(["a", "b", "b", "c"], (owner) => terminals.start(["x"], { owner }))
  expect((yield* Effect.flip(terminals.stop(["unknown", first.id]))).id).toBe("unknown")
  expect(yield* terminals.stop({ owner: "c" }, { owner: "b" })).toEqual([])
  expect((yield* Effect.flip(terminals.get(first.id, { ownr: "b" }))).field).toBe("filter.ownr")
  expect(() => terminals.snapshot("b")).toThrow(/filter/)
  expect(processes.every(({ alive }) => alive)).toBe(true)
  expect(yield* terminals.stop([first.id])).toHaveLength(1)
  expect(yield* terminals.stop({ owner: "b" })).toHaveLength(2)
  expect((yield* Effect.flip(terminals.stop({ owner: undefined }))).field).toBe("owner")
  expect(processes.map(({ alive }) => alive)).toEqual([false, false, false, true])
})

fakeTest(
  "only the newest ended jobs are remembered, and runs do not push terminals out",
  function* ({ terminals, shell, jobs }) {
    for (const name of ["a", "b", "c"]) yield* (yield* terminals.start([name])).wait
    yield* Effect.forEach(["d", "e", "f"], (name) => shell.run([name]))
    expect((yield* jobs.list()).map(({ command }) => command)).toEqual(["b", "c", "e", "f"])
  },
  { limits: { remembered: 2 }, script: { program: () => Effect.succeed(0) } },
)

fakeTest("events give the state so far, and then each change", function* ({ terminals }) {
  const early = yield* terminals.start(["early"])
  const events = yield* fork(Stream.runCollect(Stream.take(terminals.events, 5)))
  const late = yield* terminals.start(["late"])
  yield* Effect.all([late.detach, early.stop(), terminals.remove(early.id)])
  expect((yield* Fiber.join(events)).map(({ _tag, info }) => `${_tag} ${info.command}`)).toEqual([
    "Started early",
    "Started late",
    "Detached late",
    "Ended early",
    "Removed early",
  ])
})

fakeTest("a job that is handed off after its end has no event after Ended", function* ({ shell, terminals }) {
  const events = yield* fork(Stream.runCollect(Stream.take(terminals.events, 4)))
  for (const job of [yield* terminals.start(["terminal"]), yield* shell.start(["command"])])
    yield* Effect.andThen(job.stop(), job.detach)
  yield* terminals.start(["last"])
  expect((yield* Fiber.join(events)).map(({ _tag, info }) => `${_tag} ${info.command}`)).toEqual([
    "Started terminal",
    "Ended terminal",
    "Ended command",
    "Started last",
  ])
})

fakeTest(
  "an ending that is stopped twice and listed gives one state and one notice",
  function* ({ terminals, processes }) {
    const sent = []
    yield* fork(Stream.runForEach(terminals.endings(), (notice) => Effect.sync(() => sent.push(notice))))
    const job = yield* terminals.start("echo once")
    processes[0].write("once\n")
    processes[0].exit(0)
    yield* settle
    expect(yield* job.stop()).toBe(yield* job.stop())
    expect(yield* terminals.list()).toMatchObject([{ status: "exited", exitCode: 0 }])
    expect(sent).toMatchObject([{ info: { id: job.id }, tail: "once\n" }])
  },
)

fakeTest("a notice stays until it is acknowledged, whatever its subscribers do", function* ({ terminals, processes }) {
  yield* fork(Stream.runForEach(terminals.events, () => Effect.never))
  const failing = yield* fork(Effect.flip(Stream.runForEach(terminals.endings(), () => Effect.fail("down"))))
  const job = yield* terminals.start(["a"], { owner: "me" })
  processes[0].exit(1)
  yield* Fiber.join(failing)
  expect(ids(yield* Stream.runCollect(Stream.take(terminals.endings({ owner: "me" }), 1)))).toEqual([job.id])
  expect(yield* terminals.notices({ owner: "you" })).toEqual([])
  yield* terminals.acknowledge(job.id)
  expect(yield* terminals.notices()).toEqual([])
})

fakeTest("no notice is sent for an ending that a wait or a stop has delivered", function* ({ terminals, processes }) {
  const [waited, stopped, givenUp] = yield* Effect.replicateEffect(terminals.start(["a"]), 3)
  const waits = [yield* fork(waited.wait), yield* fork(givenUp.wait)]
  yield* Fiber.interrupt(waits[1])
  for (const index of [0, 2]) processes[index].exit(0)
  yield* Effect.all([Fiber.join(waits[0]), stopped.stop(), settle])
  expect(ids(yield* terminals.notices())).toEqual([givenUp.id])
})

fakeTest(
  "keyed runs do not push a terminal out either",
  function* ({ terminals, shell, jobs }) {
    const terminal = yield* Effect.tap(terminals.start(["terminal"]), (job) => job.wait)
    for (let run = 0; run < 101; run++) yield* shell.run(["run"], { key: `${run}` })
    expect((yield* terminals.get(terminal.id)).id).toBe(terminal.id)
    expect((yield* jobs.list()).map(({ key }) => key).slice(0, 2)).toEqual([undefined, "1"])
  },
  { script: { program: () => Effect.succeed(0) } },
)

fakeTest("whoever does not name a job's owner watches it without taking its notice", function* ({ terminals }) {
  const start = Effect.map(
    Effect.tap(terminals.start(["a"], { owner: "me" }), (job) => job.detach),
    ({ id }) => id,
  )
  const [watched, stopped, own] = yield* Effect.replicateEffect(start, 3)
  const watcher = yield* fork((yield* terminals.get(watched)).wait)
  yield* terminals.stop([watched, stopped])
  yield* Effect.andThen(Fiber.join(watcher), (yield* terminals.get(own, { owner: "me" })).stop())
  expect(ids(yield* terminals.notices({ owner: "me" }))).toEqual([watched, stopped])
})

fakeTest("an owner cannot acknowledge another's notice", function* ({ terminals, processes }) {
  const { id } = yield* terminals.start(["a"], { owner: "me" })
  processes[0].exit(0)
  yield* Stream.runHead(terminals.endings())
  yield* terminals.acknowledge(id, { owner: "other" })
  expect(ids(yield* terminals.notices({ owner: "me" }))).toEqual([id])
  yield* terminals.acknowledge(id, { owner: "me" })
  expect(yield* terminals.notices({ owner: "me" })).toEqual([])
})

fakeTest("each subscriber has its own place among the notices", function* ({ terminals, processes }) {
  const [ui, log] = [{ subscriber: "ui" }, { subscriber: "log" }]
  const [first, second] = yield* Effect.replicateEffect(terminals.start(["a"]), 2)
  const logged = yield* fork(Stream.runCollect(Stream.take(terminals.endings(log), 2)))
  const waits = [yield* fork(first.wait), yield* fork((yield* terminals.get(second.id, ui)).wait)]
  for (const process of processes) process.exit(0)
  yield* Fiber.joinAll(waits)
  const pending = Effect.forEach([{}, ui, log], (filter) => Effect.map(terminals.notices(filter), ids))
  expect(ids(yield* Fiber.join(logged))).toEqual([first.id, second.id])
  expect(yield* pending).toEqual([[second.id], [first.id], [first.id, second.id]])
  yield* Effect.andThen(terminals.acknowledge(first.id, log), terminals.acknowledge(second.id))
  expect(yield* pending).toEqual([[], [first.id], [second.id]])
})

fakeTest(
  "a thousand endings that were delivered do not push out a notice that is unread",
  function* ({ terminals }) {
    const unread = yield* terminals.start(["a"])
    yield* settle
    for (let run = 0; run < 1000; run++) yield* (yield* terminals.start(["b"])).stop()
    expect(ids(yield* terminals.notices())).toEqual([unread.id])
    expect(yield* terminals.notices({ subscriber: "late" })).toHaveLength(1000)
  },
  { script: { program: ({ argv }) => (argv[0] === "a" ? Effect.succeed(0) : Effect.never) } },
)

fakeTest("a subscriber that falls far behind loses the oldest events, not the newest", function* ({ terminals }) {
  const pull = yield* Stream.toPull(terminals.events)
  yield* fork(pull)
  let last
  for (let run = 0; run < 1500; run++) last = yield* (yield* terminals.start(["a"])).stop()
  const events = yield* pull
  expect([events.length, events.at(-1)]).toMatchObject([4096, { _tag: "Ended", info: { id: last.id } }])
})
