// Work on output yields to the event loop. These tests count steps, and hold however slow the machine is.
import { setImmediate } from "node:timers/promises"
import { expect, it } from "@effect/vitest"
import { Effect, Fiber, Redacted, Scheduler } from "effect"
import { vi } from "vitest"
import { fakeTest } from "../../support/services.ts"
import { yieldIfBusy } from "../../../packages/custody/src/model/yieldIfBusy.ts"
import { Renderer } from "../../../packages/custody/src/output/text/Renderer.ts"

/** Runs the check beside twenty endless works, of which each step takes a millisecond or more. */
const besideHogs = async (check) => {
  const counts = Array.from({ length: 20 }, () => 0)
  const hog = function* (index) {
    for (;;) {
      yield* yieldIfBusy
      for (const began = performance.now(); performance.now() - began < 1;);
      counts[index]++
    }
  }
  const steps = () => counts.reduce((sum, count) => sum + count)
  const fibers = counts.map((_, index) => Effect.runFork(Effect.gen(() => hog(index))))
  try {
    while (counts.includes(0)) await setImmediate()
    await check(steps)
  } finally {
    await Effect.runPromise(Fiber.interruptAll(fibers))
  }
  return steps
}

it("all work shares one budget for each turn, and takes no step once it is interrupted", async () => {
  const steps = await besideHogs(async (steps) => {
    for (let turn = 0; turn < 20; turn++) {
      const before = steps()
      await setImmediate()
      expect(steps() - before).toBeLessThanOrEqual(5)
    }
  })
  const last = steps()
  for (let turn = 0; turn < 3; turn++) await setImmediate()
  expect(steps()).toBe(last)
})

it("a newcomer waits for one step of each other work at most", () =>
  besideHogs(async (steps) => {
    const before = steps()
    expect((await Effect.runPromise(Effect.map(yieldIfBusy, steps))) - before).toBeLessThanOrEqual(20)
  }))

it("work goes on wherever Effect's own scheduler pauses its fiber", async () => {
  const step = Effect.map(yieldIfBusy, () => {
    for (const began = performance.now(); performance.now() - began < 6;);
  })
  for (let operations = 3; operations < 12; operations++) {
    const work = Effect.provideService(Effect.replicateEffect(step, 6), Scheduler.MaxOpsBeforeYield, operations)
    expect(await Effect.runPromise(work)).toHaveLength(6)
  }
})

it("work under runSync goes on although the turn's time is used up", () =>
  besideHogs(() => expect(Effect.runSync(Effect.as(yieldIfBusy, "done"))).toBe("done")))

fakeTest("waits that begin together render the output once, and each finds its own text", function* (services) {
  const job = yield* services.shell.start(["x"])
  const lines = Array.from({ length: 100_000 }, (_, index) => `<${index}>\n`)
  services.processes[0].write(lines.join(""))
  services.processes[0].exit(0)
  yield* job.wait
  const write = vi.spyOn(Renderer.prototype, "write")
  yield* Effect.addFinalizer(() => Effect.sync(() => write.mockRestore()))
  yield* job.waitFor({ text: "absent" })
  const alone = write.mock.calls.length
  const texts = lines.slice(-400)
  const waited = yield* Effect.forEach(texts, (text) => job.waitFor({ text }), { concurrency: "unbounded" })
  expect(waited.map(({ match }) => match)).toEqual(texts)
  expect(new Set(waited.map(({ matchCursor }) => matchCursor)).size).toBe(texts.length)
  expect(new Set(waited.map(({ output }) => output)).size).toBe(1)
  expect(write.mock.calls.length).toBeLessThan((alone * texts.length) / 4)
})

fakeTest("a long stdout is exact, wherever its slices divide a character", function* ({ shell, processes }) {
  const job = yield* shell.start(["x"])
  const text = `a${"€😀".repeat(500_000)}`
  processes[0].write(text)
  processes[0].exit(0)
  expect((yield* job.wait).stdout === text).toBe(true)
})

fakeTest("a long secret is masked in its encoded forms", function* ({ shell, processes }) {
  const secret = `${"a".repeat(16_383)}\r\n${"b".repeat(16_383)}😀 c`
  const job = yield* shell.start(["x"], { env: { SECRET: Redacted.make(secret) } })
  processes[0].write(`1 ${encodeURIComponent(secret)} 2 ${secret.replace("\r", "")} 3`)
  processes[0].exit(0)
  expect((yield* job.wait).text).toBe("1 [REDACTED] 2 [REDACTED] 3")
})
