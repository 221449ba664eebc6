// Adopted leftovers are their job's callers' until one of those succeeds.
import { expect } from "@effect/vitest"
import { Deferred, Effect, Exit, Fiber, Scope } from "effect"
import { fakeTest } from "../../support/services.ts"

/** The leader prints, leaves a child and exits. The children are passed to the test, in order. */
const test = (name, body) => {
  const children = []
  const program = (leader) =>
    Effect.sync(() => {
      children.push(leader.fork(["sleep", "22"]))
      leader.write("hi\n")
      return Number(leader.argv[1] ?? 0)
    })
  const alive = () => children.map(({ alive }) => alive)
  fakeTest(name, (services) => body({ ...services, alive }), { leftovers: "adopt", linger: 0, script: { program } })
}

test("a run that is interrupted during a slow onOutput takes them with it", function* ({ shell, terminals, alive }) {
  const caughtUp = yield* Deferred.make<void>()
  const caller = yield* Effect.forkChild(shell.run(["a"], { onOutput: () => Deferred.await(caughtUp) }))
  while (terminals.snapshot().length === 0) yield* Effect.yieldNow
  const interrupting = yield* Effect.forkChild(Fiber.interrupt(caller), { startImmediately: true })
  yield* Effect.andThen(Deferred.succeed(caughtUp, undefined), Fiber.join(interrupting))
  expect([alive(), terminals.snapshot()]).toMatchObject([[false], [{ stopReason: "interrupted", detached: false }]])
  expect(yield* terminals.notices()).toEqual([])
})

test("they end with a scope that fails, and pass to the service from one that succeeds", function* (services) {
  const { shell, terminals, alive } = services
  for (const steps of [["wait"], ["detachOnSuccess", "wait"], ["wait", "detachOnSuccess"]]) {
    const handler = Effect.flatMap(shell.start(["a"]), (job) => Effect.forEach(steps, (step) => job[step]))
    yield* Effect.flip(Effect.scoped(Effect.andThen(handler, Effect.fail("late"))))
    yield* Effect.scoped(handler)
  }
  expect(alive()).toEqual([false, true, false, true, false, true])
  const running = terminals.snapshot().filter(({ status }) => status === "running")
  expect(running).toMatchObject(Array(3).fill({ kind: "leftovers", detached: true }))
})

test("detach hands them off too, before the adoption or after it", function* ({ shell, alive }) {
  for (const steps of [
    ["detach", "wait"],
    ["wait", "detach"],
  ]) {
    const handler = Effect.flatMap(shell.start(["a"]), (job) => Effect.forEach(steps, (step) => job[step]))
    yield* Effect.flip(Effect.scoped(Effect.andThen(handler, Effect.fail("late"))))
  }
  expect(alive()).toEqual([true, true])
})

test("a string that fails stops them", function* ({ shell, alive }) {
  yield* Effect.andThen(Effect.flip(shell.string(["a", "1"])), shell.string(["a", "0"]))
  expect(alive()).toEqual([false, true])
})

test("a caller that joins by key keeps them, and if all fail the key starts afresh", function* ({ shell, alive }) {
  const call = Effect.fnUntraced(function* () {
    const scope = yield* Scope.make()
    const job = yield* Scope.provide(shell.start(["a"], { key: "k" }), scope)
    return { scope, id: (yield* job.wait).id }
  })
  const [first, second] = [yield* call(), yield* call()]
  yield* Scope.close(first.scope, Exit.fail("no"))
  expect([second.id, alive()]).toEqual([first.id, [true]])
  yield* Scope.close(second.scope, Exit.fail("no"))
  const [third, fourth] = [yield* call(), yield* call()]
  yield* Effect.andThen(Scope.close(third.scope, Exit.void), Scope.close(fourth.scope, Exit.fail("no")))
  expect([third.id === first.id, fourth.id === third.id, alive()]).toEqual([false, true, [false, true]])
})
