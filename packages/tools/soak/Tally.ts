// Adds up one host's reports, and sets several side by side.
import type { Memory, Orders, Report } from "./Report.ts"

/** With fewer measurements than this, the caches and the compiled code are still growing. */
const fewestMeasurements = 20
const MiB = 1024 * 1024

const median = (values: ReadonlyArray<number>): number => values.toSorted((a, b) => a - b)[values.length >> 1] ?? 0

export class Tally {
  readonly orders: Orders
  readonly counts = new Map<string, number>()
  violations = 0
  private readonly memory: Array<Memory> = []

  constructor(orders: Orders) {
    this.orders = orders
  }

  add({ counts, memory }: Report): void {
    for (const [what, times] of Object.entries(counts)) this.counts.set(what, this.count(what) + times)
    if (memory !== undefined) this.memory.push(memory)
  }

  count(what: string): number {
    return this.counts.get(what) ?? 0
  }

  /** The median of each quarter of the run. */
  quarters(part: keyof Memory): ReadonlyArray<number> {
    const values = this.memory.map((memory) => memory[part])
    const size = values.length / 4
    return size < 1 ? [] : [0, 1, 2, 3].map((index) => median(values.slice(index * size, (index + 1) * size)))
  }

  /** Of the heap, from the second quarter of the run to the fourth. A short run tells nothing. */
  get growth(): number {
    const [, second = 0, , fourth = 0] = this.quarters("heap")
    return this.memory.length < fewestMeasurements ? 0 : fourth - second
  }
}

/** A Markdown table. */
export const tableOf = (tallies: ReadonlyArray<Tally>): string => {
  const row = (name: string, cell: (tally: Tally) => string): string =>
    `| ${[name, ...tallies.map(cell)].join(" | ")} |`
  const names = [...new Set(tallies.flatMap(({ counts }) => [...counts.keys()]))].sort()
  const inMiB = (values: ReadonlyArray<number>): string => values.map((bytes) => (bytes / MiB).toFixed(1)).join(", ")
  const parts = (["heap", "resident"] as const).filter((part) => tallies[0]?.quarters(part).length)
  return [
    row("", ({ orders }) => orders.engine),
    row("---", () => "---"),
    ...names.map((name) => row(name, (tally) => `${tally.count(name)}`)),
    ...parts.map((part) => row(`${part}, MiB by quarter`, (tally) => inMiB(tally.quarters(part)))),
    row("violations", ({ violations }) => `${violations}`),
  ].join("\n")
}
