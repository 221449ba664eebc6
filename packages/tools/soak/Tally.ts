// Adds up one host's reports, and sets several side by side.
import { type Measured, measured, type Measurement, type Memory, type Orders, type Report } from "./Report.ts"

/** With fewer measurements than this, the caches and the compiled code are still growing. */
const fewestMeasurements = 20
const MiB = 1024 * 1024

const median = (values: ReadonlyArray<number>): number => values.toSorted((a, b) => a - b)[values.length >> 1] ?? 0

export class Tally {
  readonly orders: Orders
  readonly counts = new Map<string, number>()
  violations = 0
  private readonly memory: Array<Measurement> = []

  constructor(orders: Orders) {
    this.orders = orders
  }

  add({ counts, memory }: Report): void {
    for (const [what, times] of Object.entries(counts)) this.counts.set(what, this.count(what) + times)
    if (memory === undefined) return
    this.memory.push(memory)
    for (const whose of Object.keys(memory)) this.add({ counts: { [`measured: the ${whose}`]: 1 }, violations: [] })
  }

  count(what: string): number {
    return this.counts.get(what) ?? 0
  }

  /** The median of each quarter of the run. */
  quarters(whose: Measured, part: keyof Memory): ReadonlyArray<number> {
    const values = this.memory.flatMap((memory) => memory[whose]?.[part] ?? [])
    const size = values.length / 4
    return size < 1 ? [] : [0, 1, 2, 3].map((index) => median(values.slice(index * size, (index + 1) * size)))
  }

  /** Of the heap, from the second quarter of the run to the fourth. A short run tells nothing. */
  growth(whose: Measured): number {
    const [, second = 0, , fourth = 0] = this.quarters(whose, "heap")
    return this.memory.length < fewestMeasurements ? 0 : fourth - second
  }
}

/** A Markdown table. */
export const tableOf = (tallies: ReadonlyArray<Tally>): string => {
  const row = (name: string, cell: (tally: Tally) => string): string =>
    `| ${[name, ...tallies.map(cell)].join(" | ")} |`
  const names = [...new Set(tallies.flatMap(({ counts }) => [...counts.keys()]))].sort()
  const inMiB = (values: ReadonlyArray<number>): string => values.map((bytes) => (bytes / MiB).toFixed(1)).join(", ")
  const memoryRows = (whose: Measured): ReadonlyArray<string> =>
    (["heap", "resident"] as const)
      .filter((part) => tallies.some((tally) => tally.quarters(whose, part).length > 0))
      .map((part) => row(`${part} of the ${whose}, MiB by quarter`, (tally) => inMiB(tally.quarters(whose, part))))
  return [
    row("", ({ orders }) => orders.engine),
    row("---", () => "---"),
    ...names.map((name) => row(name, (tally) => `${tally.count(name)}`)),
    ...measured.flatMap(memoryRows),
    row("violations", ({ violations }) => `${violations}`),
  ].join("\n")
}
