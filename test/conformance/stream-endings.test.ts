// An exact stream is whole or fails, however its job ends and whoever has joined it.
import { expect } from "@effect/vitest"
import { Effect, Stream } from "effect"
import { until } from "../support/machine.ts"
import { onEachEngine } from "../support/services.ts"

onEachEngine((test) => {
  test("a job that was stopped or killed is no whole input for another", function* ({ shell }) {
    const stopped = yield* shell.start("seq 5; sleep 60")
    yield* Effect.andThen(stopped.waitFor({ text: "5" }), stopped.stop())
    const killed = yield* shell.start("seq 5; kill -KILL $$")
    for (const stdin of [stopped, killed].flatMap((job) => [job.stdout, Stream.map(job.lines, ({ text }) => text)])) {
      expect(yield* shell.run("wc -l", { stdin })).toMatchObject({ stopReason: "input", stdout: "" })
    }
    expect(yield* Stream.runCollect(killed.lines)).toHaveLength(5)
    expect(Number(yield* shell.string("wc -l", { stdin: (yield* shell.start("seq 5; exit 1")).stdout }))).toBe(5)
  })

  test("bytes that could begin a character are not held back while the job runs", function* ({ shell }) {
    const called = []
    const onOutput = ({ data }) => Effect.sync(() => called.push(...data))
    const job = yield* shell.start(["cat"], { encoding: "bytes", onOutput })
    const read = []
    yield* Effect.forkScoped(Stream.runForEach(job.stdout, (data) => Effect.sync(() => read.push(...data))))
    yield* job.write(Uint8Array.of(1, 2, 0xc3))
    yield* until(() => read.length === 3 && called.length === 3)
    yield* Effect.andThen(job.write(Uint8Array.of(0xa9, 0xe2)), job.endInput)
    const all = [1, 2, 0xc3, 0xa9, 0xe2]
    expect([[...(yield* job.wait).stdoutBytes], called]).toEqual([all, all])
  })
})
