// How punctual a capture's events are, and how its cost grows with its size.
import { Effect, ManagedRuntime } from "effect"
import { Capture, layer, PtyCapture, type Scenario } from "effect-custody"
import { heading, interleave, median, quantile, scratch, table, targets, timed } from "../measure.ts"
import { check, type EngineName, engineNames, textFile } from "../subjects.ts"

const executable = "/bin/cat"
const limits = { durationMs: 300_000, idleMs: 300_000, frames: 1_000_000, bytes: 128 * 2 ** 20 }

const printing = (mebibytes: number): Scenario => ({ executable, args: [textFile(mebibytes)], limits })

const marking = (frames: number): Scenario => ({
  executable,
  limits,
  events: [...Array.from({ length: frames - 1 }, (_, index) => ({ marker: String(index) })), { keys: ["Ctrl+D"] }],
})

const sizes = {
  "8 MiB": printing(8),
  "80 MiB": printing(80),
  "10,000 frames": marking(10_000),
  "100,000 frames": marking(100_000),
}
type Size = keyof typeof sizes

const times = Array.from({ length: 200 }, (_, index) => 20 * (index + 1))
const typing: Scenario = { executable, events: [...times.map((at) => ({ at, input: "x\r" })), { stop: true }] }

interface Measured {
  readonly engine: string
  /** Milliseconds by which each event was late. */
  readonly late: ReadonlyArray<number>
  readonly cost: (size: Size) => number
}

const measure = async (engine: EngineName): Promise<Measured> => {
  const runtime = ManagedRuntime.make(layer({ engine, logDir: scratch(), approved: [executable] }))
  const capture = (scenario: Scenario): Promise<Capture> =>
    runtime.runPromise(PtyCapture.use((pty) => pty.capture(scenario)))
  const cost = (size: Size) => (): Promise<number> => {
    gc?.()
    return timed(async () => {
      const result = await capture(sizes[size])
      check(result.exitCode === 0 && !result.truncated, "a whole capture")
      await Effect.runPromise(Capture.format(result))
    })
  }
  const typed = (await capture(typing)).frames.filter(({ type }) => type === "input")
  check(typed.length === times.length, "a frame for each event")
  const costs = await interleave(3, {
    "8 MiB": cost("8 MiB"),
    "80 MiB": cost("80 MiB"),
    "10,000 frames": cost("10,000 frames"),
    "100,000 frames": cost("100,000 frames"),
  })
  await runtime.dispose()
  const late = typed.map(({ at }, index) => at - (times[index] ?? 0))
  return { engine: `\`${engine}\``, late, cost: (size) => median(costs(size)) }
}

const results: Array<Measured> = []
for (const engine of engineNames) results.push(await measure(engine))

heading(
  "Capture",
  "Milliseconds by which 200 timed inputs to `cat` are late. Then median milliseconds to record, replay and format " +
    "a capture at the default limits, and at ten times those.",
)
const names: ReadonlyArray<Size> = ["8 MiB", "80 MiB", "10,000 frames", "100,000 frames"]
table(
  ["Engine", "Late, median", "Late, p99", "Late, most", ...names],
  ...results.map(({ engine, late, cost }) => [
    engine,
    median(late),
    quantile(late, 0.99),
    Math.max(...late),
    ...names.map(cost),
  ]),
)
targets(
  ...results.flatMap(
    ({ engine, late, cost }) =>
      [
        [`${engine}: lateness of events, p99`, quantile(late, 0.99), "at most", 5, " ms"],
        [`${engine}: cost of ten times the bytes`, cost("80 MiB") / cost("8 MiB"), "at most", 12, "x"],
        [`${engine}: cost of ten times the frames`, cost("100,000 frames") / cost("10,000 frames"), "at most", 12, "x"],
      ] as const,
  ),
)
