// Screens: what hostile output on one terminal does to the host and to a neighbour, and what ended terminals keep.
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { monitorEventLoopDelay } from "node:perf_hooks"
import { setTimeout as sleep } from "node:timers/promises"
import { Effect } from "effect"
import type { TerminalSize } from "effect-custody"
import { heading, scratch, table, targets, timed } from "../measure.ts"
import { check, open } from "../subjects.ts"

const [usual, huge] = [
  { cols: 80, rows: 24 },
  { cols: 1000, rows: 1000 },
]

interface Input {
  readonly name: string
  readonly size: TerminalSize
  /** The output at a tenth of its length, or at ten tenths. */
  readonly output: (tenths: number) => string
  readonly jobs?: number
}

const repeats = (tenths: number): string => "x\x1b[65535b".repeat(500 * tenths)

const inputs: ReadonlyArray<Input> = [
  { name: "`x\\e[65535b` 5,000 times", size: usual, output: repeats },
  { name: "the same on 10 terminals at once", size: usual, output: repeats, jobs: 10 },
  { name: "`\\e[2J` 1,000 times at 1000 by 1000", size: huge, output: (n) => "\x1b[2J".repeat(100 * n) },
  { name: "`\\e[999L` 100 times at 1000 by 1000", size: huge, output: (n) => "\x1b[999L".repeat(10 * n) },
  { name: "`\\e]0;` and 9 MB on one line", size: usual, output: (n) => `\x1b]0;${"x".repeat(900_000 * n)}\x07` },
]

const { terminals, shell, run, close } = await open("supervisor")
const folder = scratch()

/** MiB that stay in use. */
const kept = async (): Promise<number> => {
  for (let round = 0; round < 3; round++) await sleep(150).then(() => gc?.())
  const { heapUsed, arrayBuffers } = process.memoryUsage()
  return (heapUsed + arrayBuffers) / 2 ** 20
}

/** Gives what shows the output on a terminal, and ends the job once its screen has taken all of it. */
const showing = (output: string, size: TerminalSize): (() => Promise<void>) => {
  const file = join(folder, "output")
  writeFileSync(file, `${output}\x1b[Hthe end`)
  return () =>
    Effect.gen(function* () {
      const job = yield* terminals.start(["sh", "-c", 'cat "$0"; read line', file], { pty: size })
      yield* job.waitFor({ input: true })
      check((yield* job.screen).text.startsWith("the end"), "the screen to show the end of the output")
    }).pipe(Effect.scoped, run)
}

/** Milliseconds of CPU that the work took. */
const cpuOf = async (work: () => Promise<unknown>): Promise<number> => {
  const before = process.cpuUsage()
  await work()
  const { user, system } = process.cpuUsage(before)
  return (user + system) / 1000
}

/** Runs neighbours with a timeout of 100 ms, one after another while the work lasts, and gives the worst delay. */
const latenessDuring = async (work: Promise<unknown>): Promise<number> => {
  const state = { isDone: false, worst: 0 }
  const done = work.finally(() => (state.isDone = true))
  while (!state.isDone) {
    const took = await Effect.gen(function* () {
      const job = yield* shell.start(["sleep", "10"], { timeout: 100 })
      return yield* Effect.promise(() => timed(() => run(job.wait)))
    }).pipe(Effect.scoped, run)
    state.worst = Math.max(state.worst, took - 100)
  }
  await done
  return state.worst
}

const measure = async ({ name, size, output, jobs = 1 }: Input) => {
  const all = (show: () => Promise<void>) => () => Promise.all(Array.from({ length: jobs }, show))
  const tenth = await cpuOf(all(showing(output(1), size)))
  const show = all(showing(output(10), size))
  const before = await kept()
  const delays = monitorEventLoopDelay({ resolution: 1 })
  delays.enable()
  let late = 0
  const cpu = await cpuOf(async () => (late = await latenessDuring(show())))
  delays.disable()
  const memory = ((await kept()) - before) / jobs
  return { name, stall: delays.max / 1e6, late, cpu, ratio: cpu / tenth, memory }
}

// The first terminal loads the emulator.
await showing("", usual)()
const results: Array<Awaited<ReturnType<typeof measure>>> = []
for (const input of inputs) results.push(await measure(input))

const before = await kept()
const showColours = showing("\x1b[32ma line of a build's output\x1b[0m\r\n".repeat(2000), huge)
for (let job = 0; job < 100; job++) await showColours()
const ended = (await kept()) - before
await close()

heading("Screens", "A program writes this to a PTY and its screen is read, while neighbours run into their timeouts.")
table(
  ["Output", "Longest stall, ms", "Timeout late by, ms", "CPU, ms", "Against a tenth", "Kept by an ended job, MiB"],
  ...results.map(({ name, stall, late, cpu, ratio, memory }) => [name, stall, late, cpu, ratio, Math.max(0, memory)]),
)
const worst = (of: "stall" | "late" | "ratio"): number => Math.max(...results.map((result) => result[of]))
targets(
  ["The longest stall of the event loop", worst("stall"), "at most", 50, " ms"],
  ["The latest timeout of a neighbour", worst("late"), "at most", 100, " ms"],
  ["The cost of ten times the output", worst("ratio"), "at most", 12, "x"],
  ["100 ended terminals of 1000 by 1000, each with 2,000 lines", ended, "at most", 256, " MiB"],
)
