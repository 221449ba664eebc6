// Taking measurements and printing them.
import { execFileSync } from "node:child_process"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { listProc, readProc } from "../../custody/src/engine/procfs.ts"

/** The value below which this fraction of the samples lies. */
export const quantile = (samples: ReadonlyArray<number>, fraction: number): number =>
  samples.toSorted((a, b) => a - b)[Math.min(Math.floor(samples.length * fraction), samples.length - 1)] ?? NaN

export const median = (samples: ReadonlyArray<number>): number => quantile(samples, 0.5)

/** Milliseconds that the work took. */
export const timed = async (work: () => PromiseLike<unknown>): Promise<number> => {
  const began = performance.now()
  await work()
  return performance.now() - began
}

/**
 * Gives every contender one turn a round, so that a change in the machine's speed falls on all alike. Each round begins
 * with the next one, so that none is always first. The result gives a contender's samples.
 */
export const interleave = async <Name extends string, Sample>(
  rounds: number,
  contenders: Readonly<Record<Name, () => Promise<Sample>>>,
): Promise<(name: Name) => ReadonlyArray<Sample>> => {
  const all = Object.entries<() => Promise<Sample>>(contenders).map(([name, take]) => ({
    name,
    take,
    samples: new Array<Sample>(),
  }))
  for (let round = 0; round < rounds; round++) {
    const first = round % all.length
    for (const { take, samples } of [...all.slice(first), ...all.slice(0, first)]) samples.push(await take())
  }
  return (name) => all.find((contender) => contender.name === name)?.samples ?? []
}

/** MiB by which the work raised this process's resident memory at its highest. */
export const addedMemory = async (work: () => PromiseLike<unknown>): Promise<number> => {
  gc?.()
  await sleep(100)
  const before = process.memoryUsage.rss()
  let peak = before
  const sample = (): number => (peak = Math.max(peak, process.memoryUsage.rss()))
  const sampler = setInterval(sample, 5)
  await work()
  clearInterval(sampler)
  return (sample() - before) / 2 ** 20
}

const perThread = (pid: number, file: string): ReadonlyArray<string> =>
  (listProc(`${pid}/task`) ?? []).map((thread) => readProc(`${pid}/task/${thread}/${file}`) ?? "0")

const descendantsOf = (pid: number): ReadonlyArray<number> =>
  Array.from(
    perThread(pid, "children")
      .join(" ")
      .match(/[1-9]\d*/g) ?? [],
    Number,
  ).flatMap((child) => [child, ...descendantsOf(child)])

/** Milliseconds of CPU that these processes have used so far. */
const cpuTime = (pids: ReadonlyArray<number>): number =>
  pids.flatMap((pid) => perThread(pid, "schedstat")).reduce((sum, line) => sum + Number.parseInt(line) / 1e6, 0)

/** The percent of one core that this process and all below it use, over this many milliseconds. */
export const coreShare = async (millis: number): Promise<number> => {
  const below = descendantsOf(process.pid)
  // The host is read last and then first, which leaves out the work of reading the others.
  const before = cpuTime([...below, process.pid])
  const elapsed = await timed(() => sleep(millis))
  return ((cpuTime([process.pid, ...below]) - before) / elapsed) * 100
}

/** Runs this section again in a new process with these arguments, and gives the number that it prints. */
export const inFreshProcess = (...args: ReadonlyArray<string>): number =>
  Number(execFileSync(process.execPath, [...process.execArgv, process.argv[1] ?? "", ...args], { encoding: "utf8" }))

const scratchRoot = mkdtempSync(join(tmpdir(), "custody-bench-"))
process.on("exit", () => rmSync(scratchRoot, { recursive: true, force: true }))

/** A folder that is removed when this process exits. */
export const scratch = (): string => mkdtempSync(join(scratchRoot, "scratch-"))

/** A number with about three significant digits. */
export const figure = (value: number): string =>
  value.toLocaleString("en-US", { maximumSignificantDigits: Math.abs(value) < 1 ? 2 : 3 })

type Cell = string | number

/** Prints a Markdown table. The first row is its head. */
export const table = (head: ReadonlyArray<Cell>, ...rows: ReadonlyArray<ReadonlyArray<Cell>>): void => {
  const line = (cells: ReadonlyArray<Cell>): string =>
    `| ${cells.map((cell) => (typeof cell === "number" ? figure(cell) : cell)).join(" | ")} |`
  console.log(`${[line(head), `|${"---|".repeat(head.length)}`, ...rows.map(line)].join("\n")}\n`)
}

/** What is measured, its value, how that must compare, the bound, and the unit. */
type Target = readonly [string, number, "at most" | "at least" | "under", number, string]

/** Prints a table of targets, and whether each was met. */
export const targets = (...rows: ReadonlyArray<Target>): void =>
  table(
    ["Measure", "Result", "Target", "Met"],
    ...rows.map(([what, value, relation, bound, unit]) => {
      const met = { "at most": value <= bound, "at least": value >= bound, under: value < bound }[relation]
      return [what, figure(value) + unit, `${relation} ${bound}${unit}`, met ? "yes" : "**no**"]
    }),
  )

/** Prints a section's heading and what it measures. */
export const heading = (title: string, text: string): void => console.log(`### ${title}\n\n${text}\n`)
