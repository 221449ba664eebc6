import { expect, it } from "@effect/vitest"
import { Context, Deferred, Effect, Exit, Fiber, Layer, Logger, Scope } from "effect"
import { TestClock } from "effect/testing"
import { leakCheck, makeFakeEngine } from "effect-custody/testing"
import { fakeTest } from "../../../../test/support/services.ts"
import { Jobs, Shell, SpawnError, TerminalManager } from "../../src/index.ts"

const now = { startImmediately: true }

fakeTest(
  "detach is repeatable, keeps an ended job, and leaves nothing in the caller's scope",
  function* ({ shell, terminals, processes }) {
    const caller = yield* Scope.make()
    const [running, ended] = yield* Scope.provide(Effect.all([shell.start(["a"]), shell.start(["b"])]), caller)
    processes[1].exit(4)
    yield* ended.wait
    expect(yield* terminals.list()).toEqual([])
    yield* Effect.all([running.detach, running.detach, ended.detach])
    expect(caller.state.finalizer ?? caller.state.finalizers?.size ?? 0).toBe(0)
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
    yield* TestClock.adjust("3 seconds")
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
