// Under any chunking, reader speed and size, a stream gives exactly what was written, or fails.
import { expect, it } from "@effect/vitest"
import { Effect, Fiber, Stream } from "effect"
import { Shell } from "effect-custody"
import { makeFakeEngine } from "effect-custody/testing"
import { random } from "../../support/random.ts"
import { fakeTest } from "../../support/services.ts"

const limits = { streamBytes: 256, logBytes: 1024, textBytes: 256, lineBytes: 40 }
const pieces = ["a", "bc", "é", "語", "🙂", "\n", "\n", "\r\n", "\r", "\0", "\x1b[1m", "x".repeat(17)]

const linesIn = (text) => {
  const lines = text.split(/\r?\n/)
  return lines.at(-1) === "" ? lines.slice(0, -1) : lines
}

/** Collects a stream, pausing for some turns of the scheduler after each element. */
const read = (stream, pause) => {
  const items = []
  const take = (item) =>
    Effect.andThen(
      Effect.sync(() => items.push(item)),
      Effect.replicateEffect(Effect.yieldNow, pause()),
    )
  return Effect.match(Stream.runForEach(stream, take), {
    onSuccess: () => ({ items }),
    onFailure: ({ reason }) => ({ items, reason }),
  })
}

it.live("stdout, stderr, lines and onLine are exact for readers that come at any time", () =>
  Effect.gen(function* () {
    const { below, list, pick } = random(13)
    const outcomes = new Map()
    for (let round = 0; round < 120; round++) {
      const fake = makeFakeEngine()
      yield* Effect.gen(function* () {
        const shell = yield* Shell
        const called = []
        const job = yield* shell.start(["a"], { onLine: (line) => Effect.sync(() => called.push(line)), log: false })
        const texts = Object.fromEntries(
          ["stdout", "stderr"].map((name) => [name, list(pick([5, 60, 200]), () => pick(pieces)).join("")]),
        )
        const left = { stdout: Buffer.from(texts.stdout), stderr: Buffer.from(texts.stderr) }
        const readers = []
        const join = Effect.fnUntraced(function* () {
          const name = pick(["stdout", "stderr", "lines"])
          const written = (stream) => Buffer.byteLength(texts[stream]) - left[stream].length
          const before = name === "lines" ? Math.max(written("stdout"), written("stderr")) : written(name)
          const fiber = yield* Effect.forkChild(
            read(job[name], () => below(3)),
            { startImmediately: true },
          )
          readers.push({ name, before, fiber })
        })
        while (left.stdout.length + left.stderr.length > 0) {
          if (below(12) === 0) yield* join()
          if (below(4) === 0) yield* Effect.yieldNow
          const [stream, size] = [pick(["stdout", "stderr"]), 1 + below(pick([3, 90]))]
          fake.processes[0].write(left[stream].subarray(0, size), stream)
          left[stream] = left[stream].subarray(size)
        }
        fake.processes[0].exit(0)
        const { diagnostics } = yield* job.wait
        yield* join()

        const textsOf = (lines, name) => lines.filter(({ stream }) => stream === name).map(({ text }) => text)
        const isTooLong = (line) => Buffer.byteLength(line) > limits.lineBytes
        const anyTooLong = Object.values(texts).flatMap(linesIn).some(isTooLong)
        expect(diagnostics.length > 0).toBe(anyTooLong)
        for (const [name, text] of Object.entries(texts)) {
          if (anyTooLong) expect(textsOf(called, name).join("").replaceAll("\r", "")).toBe(text.replace(/[\r\n]/g, ""))
          else expect(textsOf(called, name)).toEqual(linesIn(text))
        }
        for (const { name, before, fiber } of readers) {
          const { items, reason } = yield* Fiber.join(fiber)
          outcomes.set(reason, (outcomes.get(reason) ?? 0) + 1)
          if (reason === "TooLate") expect([items, before > limits.streamBytes]).toEqual([[], true])
          else if (name !== "lines") expect([reason, Buffer.concat(items).toString()]).toEqual([undefined, texts[name]])
          else {
            expect(reason).toBe(anyTooLong ? "LineTooLong" : undefined)
            for (const [stream, text] of Object.entries(texts)) {
              const got = textsOf(items, stream)
              expect(got).toEqual(linesIn(text).slice(0, reason && got.length))
            }
          }
        }
      }).pipe(Effect.scoped, Effect.provide(fake.layer({ limits })))
    }
    for (const reason of [undefined, "TooLate", "LineTooLong"]) expect(outcomes.get(reason)).toBeGreaterThan(15)
  }),
)

const { below, bytes } = random(14)
const blocks = Array.from({ length: 60 }, () =>
  Buffer.alloc(below(200_000), Buffer.concat([bytes(9), Buffer.of(0xff)])),
)

fakeTest(
  "shell.stream is exact for a slow reader of a job that wrote before it started, far past the room of a reader",
  function* ({ shell }) {
    const { items, reason } = yield* read(shell.stream(["a"]), () => below(20))
    expect([reason, Buffer.concat(items).equals(Buffer.concat(blocks))]).toEqual([undefined, true])
  },
  {
    limits,
    script: {
      onStart: (process) => Effect.sync(() => process.write(blocks[0])),
      program: (process) =>
        Effect.as(
          Effect.forEach(blocks.slice(1), (block) => Effect.map(Effect.yieldNow, () => process.write(block))),
          0,
        ),
    },
  },
)

fakeTest(
  "a stream fails if supervision is lost, or if it never reaches us",
  function* ({ shell }) {
    const lost = yield* shell.start(["a"])
    expect(yield* read(lost.lines, () => 0)).toEqual({
      items: [{ stream: "stdout", text: "half" }],
      reason: "JobFailed",
    })
    const inherited = yield* shell.start(["a"], { stdio: "inherit" })
    expect((yield* Effect.flip(Stream.runDrain(inherited.stdout))).reason).toBe("Redirected")
    expect((yield* Effect.flip(Stream.runDrain(shell.lines(["a"], { stdout: "ignore" })))).field).toBe("stdout")
  },
  {
    linger: 0,
    script: {
      program: (process) =>
        Effect.andThen(
          Effect.sync(() => process.write("half\nof")),
          Effect.die("gone"),
        ),
    },
  },
)
