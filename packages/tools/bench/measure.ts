// Taking measurements and printing them.

const median = (samples: ReadonlyArray<number>): number =>
  samples.toSorted((a, b) => a - b)[Math.floor(samples.length / 2)] ?? NaN

/** Milliseconds that the work took. */
export const timed = async (work: () => unknown): Promise<number> => {
  const began = performance.now()
  await work()
  return performance.now() - began
}

/** Gives one sample. */
export type Measure = () => Promise<number>

const turnMillis = 100
const warmUpRounds = 4
const measuredRounds = 11

/** A fork makes the host fault on each page that it next writes to, so the first of several samples is dropped. */
const turnOf = async (measure: Measure): Promise<ReadonlyArray<number>> => {
  const samples: Array<number> = []
  for (const end = performance.now() + turnMillis; performance.now() < end;) samples.push(await measure())
  return samples.length > 1 ? samples.slice(1) : samples
}

/**
 * Gives the median of each contender. Each has one turn a round, so that a change in the machine's speed falls on all
 * alike, and each round begins with the next one, so that none is always first.
 */
export const mediansOf = async (contenders: ReadonlyArray<Measure>): Promise<Map<Measure, number>> => {
  const all = [...new Set(contenders)].map((measure) => ({ measure, samples: new Array<number>() }))
  for (let round = 0; all.length > 0 && round < warmUpRounds + measuredRounds; round++) {
    const first = round % all.length
    for (const { measure, samples } of [...all.slice(first), ...all.slice(0, first)]) {
      const turn = await turnOf(measure)
      if (round >= warmUpRounds) samples.push(...turn)
    }
  }
  return new Map(all.map(({ measure, samples }) => [measure, median(samples)]))
}

/** Stops a benchmark whose work went wrong, since its figure would mean nothing. */
export const check = (ok: boolean, what: string): void => {
  if (!ok) throw new Error(`Expected ${what}`)
}

/** Prints a row of a Markdown table. */
export const printRow = (cells: ReadonlyArray<string>): void => console.log(`| ${cells.join(" | ")} |`)

export const printHead = (cells: ReadonlyArray<string>): void => {
  printRow(cells)
  console.log(`|${"---|".repeat(cells.length)}`)
}
