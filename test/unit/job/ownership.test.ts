import { expect, it } from "@effect/vitest"
import { Context, Deferred, Effect, Exit, Fiber, Layer, Logger, Redacted, Scope, Semaphore } from "effect"
import { TestClock } from "effect/testing"
import { leakCheck, makeFakeEngine } from "effect-custody/testing"
import { random } from "../../support/random.ts"
import { fakeTest } from "../../support/services.ts"
import { transition } from "../../../packages/custody/src/job/ownership/JobScope.ts"
import { Jobs, PtyCapture, Shell, SpawnError, TerminalManager } from "../../../packages/custody/src/index.ts"
import { layerFromJobs } from "../../../packages/custody/src/spawner/index.ts"

const now = { startImmediately: true }

fakeTest(
  "detach is repeatable, keeps an ended job, and leaves nothing in the caller's scope",
  function* ({ shell, terminals, processes }) {
    const caller = yield* Scope.make()
    const [running, ended] = yield* Scope.provide(Effect.all([shell.start(["a"]), shell.start(["b"])]), caller)
    processes[1].exit(4)
    yield* ended.wait
    expect(yield* terminals.list()).toEqual([])
    expect(caller.state._tag).toBe("Open")
    yield* Effect.all([running.detach, running.detach, ended.detach])
    expect(caller.state._tag).toBe("Empty")
    yield* Effect.andThen(Scope.close(caller, Exit.void), running.detach)
    expect(yield* terminals.list()).toMatchObject([
      { status: "running", detached: true },
      { exitCode: 4, detached: true },
    ])
  },
)

fakeTest("a closing or closed caller can neither start nor detach", function* ({ shell, processes }) {
  const caller = yield* Scope.make()
  const job = yield* Scope.provide(shell.start(["a"]), caller)
  const refusals = []
  const attempts = Effect.forEach(
    [job.detach, job.detachOnSuccess, Scope.provide(shell.start(["b"]), caller)],
    (attempt) => Effect.match(attempt, { onSuccess: () => {}, onFailure: ({ reason }) => refusals.push(reason) }),
  )
  yield* Scope.addFinalizer(caller, attempts)
  yield* Effect.andThen(Scope.close(caller, Exit.void), attempts)
  expect(refusals).toEqual(Array(6).fill("CallerClosed"))
  expect(processes.map(({ alive }) => alive)).toEqual([false])
})

fakeTest("detachOnSuccess commits only on success", function* ({ shell, processes }) {
  for (const ending of [Effect.void, Effect.fail("no"), Effect.die("no")]) {
    const handler = Effect.andThen(
      Effect.flatMap(shell.start(["a"]), (job) => job.detachOnSuccess),
      ending,
    )
    yield* Effect.exit(Effect.scoped(handler))
  }
  expect(processes.map(({ alive }) => alive)).toEqual([true, false, false])
})

fakeTest("a key gives one job per owner, and a conflict for another command", function* ({ shell, processes }) {
  const start = (command, owner) => shell.start([command], { key: "k", owner })
  const [first, again, other] = yield* Effect.all([start("a", "me"), start("a", "me"), start("a", "you")])
  expect([again.id === first.id, other.id === first.id]).toEqual([true, false])
  expect((yield* Effect.flip(start("b", "me"))).reason).toBe("KeyConflict")
  processes[0].exit(0)
  yield* first.wait
  expect([(yield* start("a", "me")).id, processes.length]).toEqual([first.id, 2])
})

fakeTest(
  "a pending job lives while any of its callers does, and starts afresh after the last",
  function* ({ shell, processes }) {
    const call = Effect.forkChild(shell.start(["a"], { key: "k" }), now)
    const [first, second] = [yield* call, yield* call]
    yield* Fiber.interrupt(first)
    expect(processes.map(({ alive }) => alive)).toEqual([true])
    yield* Fiber.interrupt(second)
    yield* call
    expect(processes.map(({ alive }) => alive)).toEqual([false, true])
  },
  { script: { onStart: () => Effect.never } },
)

fakeTest(
  "a start that takes too long fails, and is cleaned up at once",
  function* ({ shell, processes }) {
    const caller = yield* Effect.forkChild(Effect.flip(shell.start(["a"])), now)
    yield* TestClock.adjust("10 seconds")
    expect(yield* Fiber.join(caller)).toMatchObject({ _tag: "SpawnError", reason: "TimedOut" })
    expect(processes[0].alive).toBe(false)
  },
  { script: { onStart: () => Effect.never } },
)

fakeTest(
  "a start that failed can be tried again under its key and name",
  function* ({ terminals }) {
    const start = terminals.start(["a"], { key: "k", name: "n" })
    expect([(yield* Effect.flip(start)).reason, (yield* Effect.flip(start)).reason]).toEqual(["Exhausted", "Exhausted"])
    expect(yield* terminals.list()).toMatchObject([{ status: "failed" }, { status: "failed" }])
  },
  { script: { onStart: () => Effect.fail(new SpawnError({ reason: "Exhausted", message: "No more." })) } },
)

fakeTest(
  "a restart replaces a process whose start has not been reported yet, and that start succeeds",
  function* ({ terminals, processes }) {
    const starting = yield* Effect.forkChild(terminals.start(["a"], { name: "web" }), now)
    yield* TestClock.adjust(50)
    const restarting = yield* Effect.forkChild(terminals.restart("web"), now)
    yield* TestClock.adjust(1000)
    const [first, second] = yield* Fiber.joinAll([starting, restarting])
    expect(processes.map(({ alive }) => alive)).toEqual([false, true])
    expect([(yield* first.wait).stopReason, (yield* second.info).status]).toEqual(["restart", "running"])
  },
  { script: { onStart: () => Effect.sleep(100) } },
)

it.effect("closing the service stops all jobs in parallel, pending ones too, and refuses more", () =>
  Effect.gen(function* () {
    const fake = makeFakeEngine({
      onStart: (process) => {
        process.onSignal = () => (process.argv[0] === "immortal" ? "refuse" : "ignore")
        return process.argv[0] === "pending" ? Effect.never : Effect.void
      },
    })
    const service = yield* Scope.make()
    const shell = Context.get(yield* Layer.buildWithScope(fake.layer(), service), Shell)
    const jobs = yield* Effect.forEach(["a", "b", "immortal"], (name) => shell.start([name]))
    const pending = yield* Effect.forkChild(Effect.flip(shell.start(["pending"])), now)
    yield* jobs[0].detach

    const closing = yield* Effect.forkChild(Scope.close(service, Exit.void), now)
    expect((yield* Fiber.join(pending)).reason).toBe("ServiceClosed")
    expect([(yield* Effect.flip(jobs[1].detach)).reason, (yield* Effect.flip(shell.run(["c"]))).reason]).toEqual([
      "ServiceClosed",
      "ServiceClosed",
    ])
    yield* TestClock.adjust("6 seconds")
    yield* Fiber.join(closing)
    expect(yield* Effect.forEach(jobs, (job) => job.wait)).toMatchObject([
      { status: "stopped", stopReason: "shutdown" },
      { status: "stopped", stopReason: "shutdown" },
      { status: "failed", survivors: [{ command: "immortal" }] },
    ])
  }).pipe(Effect.scoped, Effect.provide(Logger.layer([])), leakCheck),
)

it.effect("a job runs with the service's context, and nothing of its caller's", () =>
  Effect.gen(function* () {
    const Who = Context.Reference("test/Who", { defaultValue: () => "nobody" })
    const seen = yield* Deferred.make()
    const look = Effect.all([Who, Effect.option(Effect.currentSpan)])
    const fake = makeFakeEngine({ onStart: () => Effect.asVoid(Deferred.complete(seen, look)) })
    yield* Shell.use((shell) => Effect.scoped(shell.start(["a"]))).pipe(
      Effect.provideService(Who, "caller"),
      Effect.withSpan("request"),
      Effect.provide(fake.layer()),
      Effect.provideService(Who, "service"),
    )
    expect(yield* Deferred.await(seen)).toMatchObject(["service", { _tag: "None" }])
  }),
)

it.live("the services' own layers share one table", () =>
  Effect.gen(function* () {
    const job = yield* Shell.use((shell) => shell.start("true"))
    yield* job.detach
    expect(yield* TerminalManager.use((terminals) => terminals.list())).toMatchObject([{ id: job.id }])
  }).pipe(
    Effect.scoped,
    Effect.provide(Layer.provide(Layer.merge(Shell.layer, TerminalManager.layer), Jobs.layer())),
    leakCheck,
  ),
)

it("whatever happens to its custody, a job has an owner until it is told to end, and keeps the first Exit", () => {
  const { list, pick } = random(3)
  const event = () => ({
    _tag: pick(["Leased", "Leased", "HandedOff", "CallerClosed", "CallerClosed", "ServiceClosed"]),
    lease: pick(["a", "b"]),
    handsOff: pick([true, false]),
    exit: pick([Exit.succeed({}), Exit.fail({})]),
    isEnded: false,
  })
  for (let run = 0; run < 3000; run++) {
    let [custody, isServing] = [{ owner: "callers", leases: new Map([["a", false]]) }, true]
    for (const next of list(8, event)) {
      isServing &&= next._tag !== "ServiceClosed"
      const after = transition(custody, next, isServing)
      expect(after.owner === "service" || after.leases.size > 0 || after.exit !== undefined).toBe(true)
      if (after.owner === "service") expect([after.leases.size, !isServing || !after.exit]).toEqual([0, true])
      if (custody.owner === "service") expect(after.owner).toBe("service")
      if (after.exit) expect(after.exit).toBe(custody.exit ?? next.exit)
      if (after.owner === "service" && custody.owner !== "service" && next._tag !== "HandedOff") {
        expect([custody.leases.get(next.lease), next.exit._tag]).toEqual([true, "Success"])
      }
      custody = after
    }
  }
})

fakeTest("a job that has ended leaves nothing in its caller's scope, nor do its leftovers", function* (test) {
  const caller = yield* Scope.make()
  const job = yield* Scope.provide(test.shell.start(["a"], { leftovers: "adopt", linger: 0 }), caller)
  const child = test.processes[0].fork(["b"])
  test.processes[0].exit(0)
  const adopted = yield* test.terminals.get((yield* job.wait).leftovers[0].jobId)
  expect([(yield* adopted.info).detached, caller.state._tag]).toEqual([false, "Open"])
  child.exit(0)
  yield* Effect.andThen(adopted.wait, TestClock.adjust(0))
  expect(caller.state._tag).toBe("Empty")
})

fakeTest("a bound finalizer sees how the job's scope closed", function* ({ shell, processes }) {
  const seen = []
  const bound = Effect.tap(shell.start(["a"]), (job) =>
    job.bind(Effect.addFinalizer((exit) => Effect.sync(() => seen.push(exit)))),
  )
  yield* Fiber.interrupt(yield* Effect.forkChild(Effect.scoped(Effect.andThen(bound, Effect.never)), now))
  yield* Effect.exit(Effect.scoped(Effect.andThen(bound, Effect.fail("no"))))
  yield* Effect.scoped(Effect.as(bound, "yes"))
  const ending = yield* bound
  processes.at(-1).exit(1)
  yield* ending.wait
  expect([Exit.hasInterrupts(seen[0]), ...seen.slice(1)]).toEqual([
    true,
    Exit.fail("no"),
    Exit.succeed("yes"),
    Exit.void,
  ])
})

fakeTest("a bound effect hands its own job off only if it has succeeded", function* ({ shell, processes }) {
  const inner = Effect.flatMap(shell.start(["inner"]), (job) => job.detachOnSuccess)
  for (const rest of [Effect.fail("no"), Effect.never, Effect.void]) {
    const outer = yield* shell.start(["outer"])
    yield* Effect.forkChild(Effect.exit(outer.bind(Effect.andThen(inner, rest))), now)
    yield* Effect.andThen(TestClock.adjust(0), outer.stop())
  }
  yield* TestClock.adjust(0)
  expect(processes.filter(({ argv }) => argv[0] === "inner").map(({ alive }) => alive)).toEqual([false, false, true])
})

fakeTest("a terminal's start that joins a shell's job makes it a terminal", function* ({ shell, terminals }) {
  const first = yield* shell.start(["a"], { key: "k" })
  expect(yield* terminals.list()).toEqual([])
  expect((yield* terminals.start(["a"], { key: "k" })).id).toBe(first.id)
  expect(yield* terminals.stop(first.id)).toMatchObject({ status: "stopped", detached: false })
})

fakeTest(
  "a conflict masks the secrets of the layer and of both starts",
  function* ({ terminals }) {
    const label = "of-layer of-first of-second"
    yield* terminals.start(["a"], { key: label, name: label, secrets: ["of-first"] })
    const secrets = [Redacted.make("of-second")]
    const errors = yield* Effect.forEach(
      [terminals.start(["b"], { key: label, secrets }), terminals.start(["b"], { name: label, secrets })],
      Effect.flip,
    )
    const masked = expect.stringContaining('"[REDACTED] [REDACTED] [REDACTED]"')
    expect(errors.map(({ message }) => message)).toEqual([masked, masked])
    expect(yield* Effect.flip(terminals.get("of-layer"))).toMatchObject({ _tag: "JobNotFound", id: "[REDACTED]" })
  },
  { secrets: ["of-layer"] },
)

const oneAtATime = Semaphore.makeUnsafe(1)

fakeTest(
  "starts wait their turn without using up their deadline, and can be interrupted meanwhile",
  function* ({ shell, processes }) {
    const starts = yield* Effect.replicateEffect(Effect.forkChild(shell.start(["a"]), now), 201)
    yield* Fiber.interrupt(starts.pop())
    yield* TestClock.adjust("20 seconds")
    expect([(yield* Fiber.joinAll(starts)).length, processes.length]).toEqual([200, 200])
  },
  { script: { onStart: () => oneAtATime.withPermit(Effect.sleep(100)) } },
)

it.effect("a Jobs that is not ours is a clear error", () =>
  Effect.gen(function* () {
    const impostor = Layer.succeed(Jobs, { list: () => Effect.succeed([]) })
    for (const layer of [Shell.layer, TerminalManager.layer, PtyCapture.layer, layerFromJobs]) {
      const error = yield* Effect.catchDefect(Layer.build(Layer.provide(layer, impostor)), Effect.succeed)
      expect(error).toMatchObject({
        _tag: "InvalidOptions",
        message: expect.stringContaining("not made by Jobs.layer"),
      })
    }
  }),
)
