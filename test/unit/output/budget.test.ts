// The host's budget. These tests count steps, and hold however slow the machine is.
import { setImmediate } from "node:timers/promises"
import { expect, it } from "@effect/vitest"
import { Effect, Fiber, Redacted } from "effect"
import { vi } from "vitest"
import { fakeTest } from "../../support/services.ts"
import { inOneSlice, inSlices } from "../../../packages/custody/src/model/steps.ts"
import { Capture } from "../../../packages/custody/src/index.ts"
import { Renderer } from "../../../packages/custody/src/output/text/Renderer.ts"
import { captureOf, run } from "../capture/support.ts"

/** Runs the check beside twenty endless works, of which each step takes a millisecond or more. */
const besideHogs = async (check) => {
  const counts = Array.from({ length: 20 }, () => 0)
  const hog = function* (index) {
    for (;;) {
      for (const began = performance.now(); performance.now() - began < 1;);
      yield void counts[index]++
    }
  }
  const steps = () => counts.reduce((sum, count) => sum + count)
  const fibers = counts.map((_, index) => Effect.runFork(inSlices(() => hog(index))))
  try {
    while (counts.includes(0)) await setImmediate()
    await check(steps)
  } finally {
    await run(Fiber.interruptAll(fibers))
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

it("a little work goes before much", () =>
  besideHogs(async (steps) => {
    const before = steps()
    expect((await run(inOneSlice(steps))) - before).toBeLessThanOrEqual(5)
  }))

it("a capture is formatted and parsed synchronously even when the budget is spent", async () => {
  const capture = await captureOf(["one"])
  await besideHogs(() =>
    expect(Effect.runSync(Effect.flatMap(Capture.format(capture), Capture.parse))).toEqual(capture),
  )
})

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

fakeTest("a long secret is encoded whole, wherever its slices end", function* ({ shell, processes }) {
  const secret = `${"a".repeat(16_383)}\r\n${"b".repeat(16_383)}😀 c`
  const job = yield* shell.start(["x"], { env: { SECRET: Redacted.make(secret) } })
  processes[0].write(`1 ${encodeURIComponent(secret)} 2 ${secret.replace("\r", "")} 3`)
  processes[0].exit(0)
  expect((yield* job.wait).text).toBe("1 [REDACTED] 2 [REDACTED] 3")
})
