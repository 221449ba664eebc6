// Whether a job costs more when there are many.
import { Effect } from "effect"
import { heading, interleave, median, table, targets, timed } from "../measure.ts"
import { engineNames, open, type Subject } from "../subjects.ts"

const costPerJob = async ({ shell, run }: Subject, count: number): Promise<number> => {
  const starts = Array.from({ length: count }, () => shell.start(["sleep", "300"]))
  return (await timed(() => run(Effect.scoped(Effect.all(starts, { concurrency: "unbounded" }))))) / count
}

const rows: Array<readonly [string, number, number]> = []
for (const engine of engineNames) {
  const subject = await open(engine)
  await costPerJob(subject, 100)
  const costs = await interleave(1, {
    few: () => costPerJob(subject, 100),
    many: () => costPerJob(subject, 3000),
  })
  await subject.close()
  rows.push([`\`${engine}\``, median(costs("few")), median(costs("many"))])
}

heading("Many jobs", "Milliseconds per job to start them all at once, and then to close their scope.")
table(["Engine", "100 jobs", "3,000 jobs"], ...rows)
targets(...rows.map(([name, few, many]) => [`${name} at 3,000 against 100`, many / few, "at most", 1.5, "x"] as const))
