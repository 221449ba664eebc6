// `row.ts INDEX WAY…` measures one row of the table, and writes its cells to descriptor 3 as JSON.
import { writeSync } from "node:fs"
import { Effect } from "effect"
import { scratch } from "./inputs.ts"
import { mediansOf } from "./measure.ts"
import { rows } from "./rows/all.ts"
import { measuring, type Pair, wayNames, ways } from "./ways.ts"

process.env.XDG_RUNTIME_DIR = scratch()

const [index, ...asked] = process.argv.slice(2)
const { cells: makeCells, unit = "ms" } = rows[Number(index)] ?? process.exit(2)

const figure = (value: number): string => value.toLocaleString("en-US", { maximumSignificantDigits: 2 })

await Effect.gen(function* () {
  const cells = makeCells()
  const plain = measuring(async () => cells.plain?.())
  const pairs: Array<Pair | undefined> = []
  for (const name of wayNames.filter((name) => asked.includes(name)))
    pairs.push(yield* cells.pairs?.[name] ?? ways[name](cells, plain) ?? Effect.undefined)
  const medians = yield* Effect.promise(() => mediansOf(pairs.flatMap((pair) => (pair ? [pair.ours, pair.peer] : []))))
  const printed = pairs.map((pair) => {
    if (pair === undefined) return ""
    const [ours = NaN, peer = NaN] = [medians.get(pair.ours), medians.get(pair.peer)]
    return `${(ours / peer).toFixed(2)} (${figure(ours)} ${unit})`
  })
  writeSync(3, JSON.stringify(printed))
}).pipe(Effect.scoped, Effect.runPromise)
// A peer may still hold a terminal, which hangs up with this.
process.exit()
