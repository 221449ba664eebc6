import { expect, it } from "@effect/vitest"
import { Effect, Exit, Fiber } from "effect"
import { TestClock } from "effect/testing"
import { makeFakeEngine, sweep } from "effect-custody/testing"
import { until } from "../../support/machine.ts"
import { fakeTest } from "../../support/services.ts"
import { PtyCapture } from "../../../packages/custody/src/index.ts"

const executable = "/bin/fake"
const approved = [executable]
const capture = (scenario, options?) => PtyCapture.use((pty) => pty.capture({ executable, ...scenario }, options))

/** Starts a capture, and waits until its program runs. */
const begin = Effect.fnUntraced(function* (jobs, scenario, options?) {
  const fiber = yield* Effect.forkChild(capture(scenario, options))
  yield* until(Effect.map(jobs.list(), ([job]) => job?.pid))
  yield* TestClock.adjust(0)
  return fiber
})

fakeTest(
  "events happen at their times, and quiet counts from the last output",
  function* ({ jobs, processes }) {
    const events = [
      { at: 100, input: "a" },
      { after: { quietMs: 50 }, marker: "still" },
      { at: 120, marker: "overdue" },
      { at: 900, stop: true },
    ]
    const fiber = yield* begin(jobs, { events })
    yield* TestClock.adjust(130)
    processes[0].write("busy")
    yield* TestClock.adjust(1000)
    expect((yield* Fiber.join(fiber)).frames.map(({ at }) => at)).toEqual([100, 130, 180, 180])
  },
  { approved },
)

fakeTest(
  "a capture ends after 30 seconds by default, and what the stop causes is not recorded",
  function* ({ jobs, processes }) {
    const fiber = yield* begin(jobs, {})
    processes[0].onSignal = () => (processes[0].write("dying"), "die")
    yield* TestClock.adjust(29_999)
    expect(processes[0].signals).toEqual([])
    yield* TestClock.adjust(1)
    expect(yield* Fiber.join(fiber)).toMatchObject({ limit: "duration", durationMs: 30_000, frames: [] })
  },
  { approved },
)

fakeTest(
  "output and events put off the idle limit",
  function* ({ jobs, processes }) {
    const fiber = yield* begin(jobs, { limits: { idleMs: 100 }, events: [{ at: 180, input: "a" }] })
    yield* TestClock.adjust(90)
    processes[0].write("b")
    yield* TestClock.adjust(1000)
    expect(yield* Fiber.join(fiber)).toMatchObject({ limit: "idle", durationMs: 280, unreached: [] })
  },
  { approved },
)

fakeTest(
  "a defect in onFrame fails the capture and stops the program",
  function* ({ processes }) {
    const exit = yield* Effect.exit(capture({ events: [{ marker: "a" }] }, { onFrame: () => Effect.die("boom") }))
    expect([Exit.hasDies(exit), processes[0].alive]).toEqual([true, false])
  },
  { approved },
)

fakeTest(
  "a program that cannot be stopped fails the capture",
  function* ({ jobs, processes }) {
    const fiber = yield* begin(jobs, { limits: { durationMs: 10 } })
    processes[0].onSignal = () => "refuse"
    yield* TestClock.adjust(10_000)
    expect(yield* Effect.flip(Fiber.join(fiber))).toMatchObject({ _tag: "StopFailed" })
    processes[0].exit(0)
  },
  { approved },
)

fakeTest(
  "on an engine without terminals, as on Windows, a capture is unavailable",
  function* ({ jobs, processes }) {
    jobs.internals.runtime.engine.lacks = { Pty: "There are no terminals." }
    const error = yield* Effect.flip(capture({}))
    expect([error._tag, error.reason, processes]).toEqual(["Unavailable", "Pty", []])
  },
  { approved },
)

it.live("no interruption, at any step of a capture, leaves its program running", () =>
  Effect.gen(function* () {
    const fake = makeFakeEngine()
    const program = capture({ events: [{ input: "a" }, { stop: true }] })
    const { runs } = yield* sweep({ layer: fake.layer({ approved }), program, faults: ["interrupt"] })
    expect(runs).toBeGreaterThan(50)
    expect(fake.processes.filter(({ alive }) => alive)).toEqual([])
  }),
)
