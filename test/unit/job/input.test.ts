// The bounds on what is written to a job.
import { expect } from "@effect/vitest"
import { Effect, Fiber, Redacted } from "effect"
import { fakeTest, onEachEngine } from "../../support/services.ts"

const MiB = 2 ** 20

onEachEngine((test) => {
  test("writes that are given up queue at most 16 MiB, and those that wait keep their order", function* ({
    terminals,
    folder,
  }) {
    const job = yield* terminals.start("mkfifo go; echo up; read _ < go; tr -s a-z | cat", { cwd: folder })
    yield* job.waitFor({ text: "up" })
    const start = (effect) => Effect.forkChild(effect, { startImmediately: true })
    for (let count = 0; count < 150; count++) {
      yield* Fiber.interrupt(yield* start(job.write(Buffer.alloc(MiB, count % 2 ? "b" : "a"))))
    }
    const waiting = yield* Effect.forEach([job.write("x"), job.write("y"), job.write("z"), job.endInput], start)
    yield* terminals.start("echo > go", { cwd: folder })
    yield* Fiber.joinAll(waiting)
    expect((yield* job.wait).stdout).toBe(`up\n${"ab".repeat(8)}xyz`)
  })
})

fakeTest(
  "every secret that is written is masked, for this job alone",
  function* ({ terminals, processes }) {
    const [job, other] = [yield* terminals.start("a"), yield* terminals.start("b")]
    const secrets = Array.from({ length: 200 }, (_, index) => `token-${index}-made-up`)
    for (const secret of secrets) yield* job.write(Redacted.make(secret))
    for (const process of processes) {
      process.write(`${secrets.join(" ")} of-the-layer`)
      process.exit(0)
    }
    expect((yield* job.wait).text).toBe("[REDACTED] ".repeat(201).trim())
    expect((yield* other.wait).text).toBe(`${secrets.join(" ")} [REDACTED]`)
  },
  { secrets: ["of-the-layer"] },
)

fakeTest("a secret over the limit is not sent", function* ({ terminals, processes }) {
  const job = yield* terminals.start("a")
  const { message } = yield* Effect.flip(job.write(Redacted.make("é".repeat(MiB / 2 + 1))))
  expect([message, processes[0].input]).toEqual([expect.stringContaining("at most 1 MiB"), ""])
})
