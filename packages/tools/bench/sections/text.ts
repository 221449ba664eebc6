// Hostile output and patterns: how long rendering, reading and matching keep the host from its other work.
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { Effect } from "effect"
import { type Job, layer, type LayerOptions, Shell } from "effect-custody"
import { heading, scratch, table, targets } from "../measure.ts"

interface Input {
  /** What the job writes, at a tenth of the full size or at all of it. */
  readonly output: (scale: number) => string
  readonly use?: (job: Job, scale: number) => Effect.Effect<unknown, Error>
  readonly limits?: LayerOptions["limits"]
}

const MiB = 1024 * 1024

const flood =
  (unit: string, bytes: number): Input["output"] =>
  (scale) =>
    unit.repeat((bytes * scale) / unit.length)

const numbers = (count: number): string => Array.from({ length: count }, (_, i) => `${i + 1}\n`).join("")

/** Every way in which output is rendered. */
const readAll = (job: Job): Effect.Effect<unknown, Error> =>
  Effect.all([job.waitFor({ text: "absent" }), job.read(), job.tail(10), job.search("absent")])

const lookFor =
  (pattern: RegExp) =>
  (job: Job): Effect.Effect<unknown> =>
    Effect.andThen(Effect.ignore(job.waitFor({ text: pattern })), Effect.ignore(job.search(pattern)))

const inputs: Readonly<Record<string, Input>> = {
  "`/.*error/` on a line of 60 KB": { output: flood("x", 60_000), use: lookFor(/.*error/) },
  "`/^(a+)+$/` on a line of 60 KB": { output: (scale) => `${"a".repeat(60_000 * scale)}!`, use: lookFor(/^(a+)+$/) },
  "1,000 text waits on 590 KB": {
    output: () => numbers(100_000),
    use: (job, scale) =>
      Effect.forEach(numbers(1000 * scale).split("\n"), (name) => job.waitFor({ text: `absent ${name}` }), {
        concurrency: "unbounded",
      }),
  },
  "a `read` of 60 MiB in colour": {
    output: flood("\x1b[32mok\x1b[0m one more test has passed\n", 60 * MiB),
    use: (job) => Effect.andThen(job.wait, job.read({ maxBytes: 64 * MiB })),
  },
  "a million lines": { output: (scale) => numbers(1e6 * scale) },
  "the same with `logBytes: 1024`": { output: (scale) => numbers(1e6 * scale), limits: { logBytes: 1024 } },
  "2 MiB of a redrawn block": {
    output: flood(`${"a task is at 50%\n".repeat(8)}\x1b[8A\x1b[J`, 2 * MiB),
    use: readAll,
  },
  "1 MiB of repeats": { output: flood("x\x1b[65535b", MiB), use: readAll },
  "1 MiB of huge moves": { output: flood("\x1b[99999;99999Hx\x1b[99999A\x1b[99999@", MiB), use: readAll },
  "1 MiB of clears": { output: flood("\x1b[999Bx\x1b[2J", MiB), use: readAll },
  "a string of 9 MiB that never ends": { output: (scale) => `\x1b]0;${"x".repeat(9 * MiB * scale)}`, use: readAll },
}

const neighbourTimeout = 50

/** Milliseconds of CPU, of the longest stall, and by which a neighbour's timeout was late at worst. */
const measure = ({ output, use, limits }: Input, scale: number): Promise<readonly [number, number, number]> => {
  const file = join(scratch(), "output")
  writeFileSync(file, output(scale))
  gc?.()
  return Effect.gen(function* () {
    const shell = yield* Shell
    const neighbour = yield* shell.start(["sleep", "600"])
    let [stall, late, last] = [0, 0, performance.now()]
    const tick = (): void => {
      stall = Math.max(stall, performance.now() - last)
      last = performance.now()
    }
    const timeOut = Effect.gen(function* () {
      const due = performance.now() + neighbourTimeout
      yield* neighbour.waitFor({ text: "absent", timeout: neighbourTimeout })
      late = Math.max(late, performance.now() - due)
    })
    yield* Effect.forkScoped(Effect.forever(timeOut))
    const [ticker, before] = [setInterval(tick, 2), process.cpuUsage()]
    const job = yield* shell.start(["cat", file])
    yield* Effect.andThen(use?.(job, scale) ?? Effect.void, job.wait)
    const { user, system } = process.cpuUsage(before)
    yield* Effect.sleep(neighbourTimeout)
    clearInterval(ticker)
    return [(user + system) / 1000, stall, late] as const
  }).pipe(Effect.scoped, Effect.provide(layer({ logDir: scratch(), limits })), Effect.runPromise)
}

const rows: Array<readonly [name: string, cpu: number, stall: number, late: number, ratio: number]> = []
for (const [name, input] of Object.entries(inputs)) {
  if (!name.includes(process.argv[2] ?? "")) continue
  await measure(input, 0.1)
  const [[tenth], [cpu, stall, late]] = [await measure(input, 0.1), await measure(input, 1)]
  rows.push([name, cpu, stall, late, cpu / tenth])
}

heading(
  "Text",
  "`cat` writes each input to a pipe. Escapes are then awaited, read, tailed and searched. Meanwhile, waits on another job keep timing out.",
)
table(["", "CPU, ms", "Longest stall, ms", "Latest timeout, ms", "CPU against a tenth of the input"], ...rows)
targets(
  ["longest stall", Math.max(...rows.map((row) => row[2])), "at most", 50, " ms"],
  ["lateness of a neighbour's timeout", Math.max(...rows.map((row) => row[3])), "at most", 100, " ms"],
  ["cost of ten times the input", Math.max(...rows.map((row) => row[4])), "at most", 12, "x"],
)
