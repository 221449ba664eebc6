// One host, inside its sandbox. It keeps one layer open for all of its rounds, and prints a report after each.
import assert from "node:assert/strict"
import { Effect } from "effect"
import { type Job, Shell, TerminalManager } from "effect-custody"
import { kept, lasting, measureMemory, oversizedLogs, watchEndings, watchMachine } from "./audit.ts"
import { preloadIntoDaemons } from "./daemonMemory.ts"
import { leavesDaemon } from "./leftoverStory.ts"
import { isOrdinaryUser } from "./machine.ts"
import { summaryOf } from "./model.ts"
import type { Orders, Report } from "./Report.ts"
import { playRound } from "./round.ts"
import { logDir, services } from "./services.ts"

assert.equal(process.ppid, 1, "A host exhausts and kills what it sees, so it runs only in the sandbox of main.ts.")
assert(isOrdinaryUser(), "A host must run as an ordinary user, without capabilities.")

const orders: Orders = JSON.parse(process.argv[2] ?? "")
const { engine, firstRound, rounds } = orders
const roundsPerMeasurement = 20
const leftOnMachine = watchMachine()
if (engine === "daemon") preloadIntoDaemons()

const print = (report: Report): void => console.log(JSON.stringify(report))

/** Gives the jobs that it leaves running for the closing of the layer, unless a round has failed. */
const playRounds = Effect.gen(function* () {
  const badEndings = yield* watchEndings
  const search = Effect.map(badEndings, (found) => [...found, ...leftOnMachine(kept[engine])])
  for (let number = firstRound; number < firstRound + rounds; number++) {
    const { counts, violations: inPlay } = yield* playRound(orders, number)
    const measured = (number + 1) % roundsPerMeasurement === 0 || number + 1 === firstRound + rounds
    const found = [...inPlay, ...(yield* lasting(search)), ...(measured ? oversizedLogs() : [])]
    const violations = found.map((violation) => `--round ${number}: ${violation}`)
    print({ counts, violations, memory: measured ? yield* measureMemory(engine) : undefined })
    // What this round has left would be blamed on every later one.
    if (violations.length > 0) return undefined
  }
  const { start, get } = yield* TerminalManager
  const { leftovers } = yield* Shell.use(({ run }) => run(leavesDaemon))
  const adopted = yield* get(leftovers[0]?.jobId ?? assert.fail("A daemon was not adopted."))
  const script = "trap '' TERM HUP; (setsid sleep 300 &); sleep 300"
  const jobs = yield* Effect.forEach([true, false], (pty) => Effect.tap(start(script, { pty }), (job) => job.detach))
  return [adopted, ...jobs]
}).pipe(Effect.scoped, Effect.provide(services(engine, logDir)))

const checkShutdown = Effect.fnUntraced(function* (jobs: ReadonlyArray<Job>) {
  const endings = (yield* Effect.forEach(jobs, ({ info }) => info)).map(summaryOf)
  const found = [
    ...endings.filter((ending) => ending !== "stopped shutdown").map((ending) => `a job is "${ending}"`),
    ...(yield* lasting(Effect.sync(() => leftOnMachine([])))),
  ]
  print({ counts: {}, violations: found.map((violation) => `after closing the layer, ${violation}`) })
})

await Effect.runPromise(Effect.flatMap(playRounds, (jobs) => (jobs === undefined ? Effect.void : checkShutdown(jobs))))
