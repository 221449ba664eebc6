import { describe, expect, it } from "@effect/vitest"
import { Deferred, Effect, Exit, Fiber } from "effect"
import { engines } from "../support/engines.ts"
import { alive } from "../support/machine.ts"
import { withServices } from "../support/services.ts"
import { servicesWith, wrappedEngine } from "./support.ts"

/** Watches one start from inside: its process, its finalizer and the fiber that runs it. */
const observe = (engine, holdAt) => {
  const seen = { pid: 0, finalized: false, fiber: undefined }
  const held = Deferred.makeUnsafe<void>()
  const hold = Effect.andThen(Deferred.succeed(held, undefined), Effect.never)
  const makeEngine = wrappedEngine((start) =>
    Effect.gen(function* () {
      yield* Effect.addFinalizer(() => Effect.sync(() => (seen.finalized = true)))
      const tree = yield* start
      seen.pid = tree.pid
      return holdAt === "readiness" ? yield* hold : tree
    }),
  )
  return { seen, held, services: servicesWith({ makeEngine }, { engine, limits: { startDeadline: Infinity } }) }
}

/** Records each fiber that the service forks. The first is the job's manager. */
const managersOf = (jobs) => {
  const { service } = jobs.internals.runtime
  const { fork } = service
  const fibers = []
  service.fork = (effect) => fibers[fibers.push(fork(effect)) - 1]
  return fibers
}

describe.each(engines.map(({ name }) => name))("on the %s engine", (engine) => {
  it.live("a caller interrupted while readiness is pending leaves nothing", () => {
    const { seen, held, services } = observe(engine, "readiness")
    return withServices(services, function* ({ shell, jobs }) {
      const managers = managersOf(jobs)
      // The scope stays open, so only the interruption can be what cleans up.
      const caller = yield* Effect.forkChild(shell.start(["sleep", "60"]))
      yield* Deferred.await(held)
      // A start that never had to wait has woken this fiber from inside the fork of its manager.
      yield* Effect.yieldNow
      expect(alive(seen.pid)).toBe(true)
      expect(managers[0].pollUnsafe()).toBeUndefined()

      yield* Fiber.interrupt(caller)
      expect(managers[0].pollUnsafe(), "the manager has ended").toEqual(Exit.void)
      expect(seen.finalized, "the finalizers have run").toBe(true)
      expect(alive(seen.pid), "the process is gone").toBe(false)
      expect(yield* jobs.list()).toMatchObject([{ status: "stopped", stopReason: "interrupted" }])
    })
  })

  it.live("the same interruption after detach leaves it running, and stop then works", () => {
    const { seen, services } = observe(engine, "nothing")
    return withServices(services, function* ({ shell, terminals, jobs }) {
      const managers = managersOf(jobs)
      const handedOff = yield* Deferred.make<string>()
      const caller = yield* Effect.gen(function* () {
        const job = yield* shell.start(["sleep", "60"])
        yield* job.detach
        yield* Deferred.succeed(handedOff, job.id)
        return yield* Effect.never
      }).pipe(Effect.scoped, Effect.forkChild)
      const id = yield* Deferred.await(handedOff)

      yield* Fiber.interrupt(caller)
      expect([managers[0].pollUnsafe(), seen.finalized, alive(seen.pid)]).toEqual([undefined, false, true])
      expect(yield* terminals.stop(id)).toMatchObject({ status: "stopped", stopReason: "requested" })
      expect([seen.finalized, alive(seen.pid)]).toEqual([true, false])
    })
  })
})
