import { expect, it } from "@effect/vitest"
import { Effect, Exit, Fiber } from "effect"
import { vi } from "vitest"
import { firstMatch } from "../../../packages/custody/src/output/text/matching.ts"

it.each([
  [/listening on (\d+)|error/i, "an ordinary line of 123 words\n".repeat(500), false],
  [/x+y/, "x".repeat(3000), true],
  [/^(a+)+$/, "aaa", true],
  [/(?:a|a){30}b/, "aaa", true],
  [/a*a*a*a*b/, "a".repeat(30), true],
  [/(a*)\1b/, "a".repeat(200), true],
  [/[^]*x[^]*y/, "x\n".repeat(100), true],
  [/\s+y/, " \n".repeat(1500), true],
  [/x.+y/s, "x\n".repeat(1500), true],
  [new RegExp(`${"a?".repeat(30)}b`), "aaa", true],
  [new RegExp(`${"(a|a)".repeat(30)}b`), "aaa", true],
])("%s runs on the host's thread only if it is sure to be quick", async (pattern, text, isOnWorker) => {
  const post = vi.spyOn(process.getBuiltinModule("node:worker_threads").Worker.prototype, "postMessage")
  try {
    const found = await Effect.runPromise(firstMatch("text", pattern, [text]))
    expect([found?.text, post.mock.calls.length > 0]).toEqual([pattern.exec(text)?.[0], isOnWorker])
  } finally {
    post.mockRestore()
  }
})

it.live("the answer to an interrupted match goes to nobody else", () =>
  Effect.gen(function* () {
    const first = yield* Effect.forkChild(firstMatch("text", /(a)+/, ["aaaa"]), { startImmediately: true })
    yield* Fiber.interrupt(first)
    expect(Exit.hasInterrupts(yield* Fiber.await(first))).toBe(true)
    expect(yield* firstMatch("text", /(b)+/, ["-bb"])).toEqual({ text: "bb", end: 3 })
  }),
)
