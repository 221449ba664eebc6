// Whose scope runs the finalizers of a real spawn, and with which Exit.
import { describe, expect, it } from "@effect/vitest"
import { Context, Effect, Exit, Fiber, Layer, Scope } from "effect"
import { Shell } from "effect-custody"
import { leakCheck } from "effect-custody/testing"
import { engines } from "../support/engines.ts"
import { alive, until } from "../support/machine.ts"
import { servicesWith, wrappedEngine } from "./support.ts"

/** Gives `exits`, which has what a finalizer beside the engine's own has seen, and then what a bound one has. */
const open = Effect.fnUntraced(function* (engine) {
  const exits = []
  const watch = Effect.addFinalizer((exit) => Effect.sync(() => exits.push(exit)))
  const services = servicesWith({ makeEngine: wrappedEngine((start) => Effect.andThen(watch, start)) }, { engine })
  const [service, caller] = yield* Effect.replicateEffect(Effect.flatMap(Effect.scope, Scope.fork), 2)
  const shell = Context.get(yield* Layer.buildWithScope(services, service), Shell)
  const start = Effect.tap(shell.start(["sleep", "60"], { key: "k" }), (job) => job.bind(watch))
  return { exits, service, caller, shell, start }
})

const [ofCaller, ofService] = [Exit.fail("the caller's"), Exit.fail("the service's")]

describe.each(engines.map(({ name }) => name))("on the %s engine", (engine) => {
  const test = (name, body) =>
    it.live(name, () =>
      leakCheck(Effect.scoped(Effect.flatMap(open(engine), Effect.fnUntraced(body))), { settle: 15_000 }),
    )

  test("they run because the caller's scope closed, with its Exit", function* ({ exits, caller, start }) {
    const { pid } = yield* Scope.provide(start, caller)
    expect([exits, alive(pid)]).toEqual([[], true])
    yield* Scope.close(caller, ofCaller)
    expect([exits, alive(pid)]).toEqual([[ofCaller, ofCaller], false])
  })

  test("they see the caller's interruption", function* ({ exits, start }) {
    let job
    const caller = yield* Effect.forkChild(Effect.scoped(Effect.flatMap(start, (started) => (job = started).wait)))
    yield* until(() => job)
    yield* Fiber.interrupt(caller)
    expect([exits.map(Exit.hasInterrupts), alive(job.pid)]).toEqual([[true, true], false])
  })

  test("after handoff they run only because the service's scope closed", function* ({ exits, service, caller, start }) {
    const { pid } = yield* Effect.tap(Scope.provide(start, caller), (job) => job.detach)
    yield* Scope.close(caller, ofCaller)
    expect([exits, alive(pid)]).toEqual([[], true])
    yield* Scope.close(service, ofService)
    expect([exits, alive(pid)]).toEqual([[ofService, ofService], false])
  })

  test("of two callers with one key, the last to close decides", function* ({ exits, caller, shell, start }) {
    const first = yield* Scope.make()
    const { pid } = yield* Scope.provide(start, first)
    yield* Scope.provide(shell.start(["sleep", "60"], { key: "k" }), caller)
    yield* Scope.close(first, Exit.fail("the first's"))
    expect([exits, alive(pid)]).toEqual([[], true])
    yield* Scope.close(caller, ofCaller)
    expect([exits, alive(pid)]).toEqual([[ofCaller, ofCaller], false])
  })

  test("a service that closes before the caller ends the job with its own Exit", function* ({ exits, service, start }) {
    const { pid } = yield* start
    yield* Scope.close(service, ofService)
    expect([exits, alive(pid)]).toEqual([[ofService, ofService], false])
  })
})
