// Whatever fails while a job is ending, every waiter gets an ending.
import * as fs from "node:fs"
import { expect, it } from "@effect/vitest"
import { Deferred, Effect, Fiber, Layer, Logger } from "effect"
import { TestClock } from "effect/testing"
import { vi } from "vitest"
import { servicesWith, wrappedEngine } from "../../probes/support.ts"
import { fakeTest, withServices } from "../../support/services.ts"
import { Output } from "../../../packages/custody/src/job/io/Output.ts"
import { Registry } from "../../../packages/custody/src/job/registry/Registry.ts"
import { Log } from "../../../packages/custody/src/output/log/Log.ts"
import { Streams } from "../../../packages/custody/src/output/Streams.ts"

vi.mock("node:fs", async (original) => {
  const real = await original()
  return { ...real, closeSync: vi.fn(real.closeSync) }
})

const { closeSync } = await vi.importActual("node:fs")
const fail = () => {
  throw Object.assign(new Error("input/output error"), { code: "EIO" })
}

const faults = {
  "closing the log's file": () => vi.mocked(fs.closeSync).mockImplementationOnce((fd) => fail(closeSync(fd))),
  "summing up the output": () => vi.spyOn(Streams.prototype, "summary").mockImplementationOnce(fail),
  "making the text": () => vi.spyOn(Output.prototype, "finish").mockImplementationOnce(fail),
  "reading the tail for a notice": () => vi.spyOn(Log.prototype, "slice").mockImplementationOnce(fail),
  "publishing the event": () => vi.spyOn(Registry.prototype, "publish").mockImplementationOnce(fail),
}

for (const [name, plant] of Object.entries(faults)) {
  fakeTest(`a job ends, with a diagnostic, although ${name} fails`, function* ({ terminals, processes }) {
    const job = yield* terminals.start(["a"], { log: true })
    processes[0].write("output")
    const waiting = yield* Effect.forkChild(job.wait, { startImmediately: true })
    plant()
    expect((yield* job.stop()).status).toBe("stopped")
    const { stdout, stdoutOmittedBytes } = JSON.parse(JSON.stringify(yield* Fiber.join(waiting)))
    expect(stdout.length + stdoutOmittedBytes).toBe(6)
    expect(yield* terminals.list()).toMatchObject([
      { status: "stopped", diagnostics: [expect.stringContaining("EIO")] },
    ])
  })
}

const broken = Effect.die(new Error("broken"))
const engineFaults = {
  "its finalizer": (start) =>
    Effect.tap(
      start,
      Effect.addFinalizer(() => broken),
    ),
  "its drain": (start) => Effect.map(start, (tree) => ({ ...tree, drain: broken })),
  "its signal": (start) => Effect.map(start, (tree) => ({ ...tree, signal: () => broken })),
}

for (const [name, wrap] of Object.entries(engineFaults)) {
  it.live(`a real job ends, with a diagnostic, although the engine dies in ${name}, and so does the logger`, () => {
    const logger = Logger.layer([Logger.make(fail)])
    const services = Layer.provide(servicesWith({ makeEngine: wrappedEngine(wrap) }), logger)
    return withServices(services, function* ({ shell }) {
      const { status, diagnostics } = yield* (yield* shell.start(["sleep", "60"])).stop()
      expect([status === "running", diagnostics]).toEqual([false, [expect.stringContaining("broken")]])
    })
  })
}

fakeTest("a callback that cannot be interrupted does not hold up its caller's scope", function* (services) {
  const never = yield* Deferred.make<void>()
  const caller = yield* services.shell
    .start(["a"], { onOutput: () => Effect.uninterruptible(Deferred.await(never)) })
    .pipe(
      Effect.tap(() =>
        Effect.andThen(
          Effect.sync(() => services.processes[0].write("x")),
          Effect.sleep(1),
        ),
      ),
      Effect.scoped,
      Effect.forkChild({ startImmediately: true }),
    )
  yield* Effect.andThen(TestClock.adjust("8 seconds"), Fiber.join(caller))
  expect(services.logged).toEqual([expect.stringContaining("slow to release")])
  yield* Deferred.succeed(never, undefined)
})
