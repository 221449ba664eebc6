// An exact stream is whole or fails, however its job ends and whoever has joined it.
import { expect } from "@effect/vitest"
import { Effect, Stream } from "effect"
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
})
