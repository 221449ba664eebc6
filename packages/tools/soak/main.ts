// `npm run soak`. Runs one sandboxed host for each engine, side by side, and adds up their reports.
import { randomInt } from "node:crypto"
import { once } from "node:events"
import { join } from "node:path"
import { createInterface } from "node:readline"
import { parseArgs } from "node:util"
import { engines, jobsPerRound, measured, type Report } from "./Report.ts"
import { sandboxObstacle, spawnSandboxed } from "./sandbox.ts"
import { tableOf, Tally } from "./Tally.ts"

const usage = `Usage: npm run soak -- [--seed TEXT] [--jobs COUNT] [--engine ${engines.join("|")}] [--round FIRST]`

const refuse = (message: string): never => {
  console.error(message)
  process.exit(2)
}

const readFlags = (): Partial<Record<"seed" | "jobs" | "engine" | "round", string>> => {
  const text = { type: "string" } as const
  try {
    return parseArgs({ options: { seed: text, jobs: text, engine: text, round: text } }).values
  } catch (error) {
    return refuse(`${String(error)}\n${usage}`)
  }
}

const wholeNumber = (flag: string, given: string, least: number): number =>
  /^\d{1,9}$/.test(given) && Number(given) >= least
    ? Number(given)
    : refuse(`--${flag} takes a whole number from ${least} up, not "${given}".\n${usage}`)

const { seed = `${randomInt(1e6)}`, jobs = "10000", engine, round = "0" } = readFlags()
const chosen = engines.filter((name) => name === (engine ?? name))
if (chosen.length === 0) refuse(`There is no engine "${engine}".\n${usage}`)
const firstRound = wholeNumber("round", round, 0)
const total = wholeNumber("jobs", jobs, 1)
const obstacle = sandboxObstacle()
if (obstacle !== undefined) refuse(`The soak needs Linux, util-linux and user namespaces: ${obstacle}`)

/** A faster engine gets more of the jobs, so that all finish at about the same time. */
const percentages = { supervisor: 46, node: 22, daemon: 32 }

const tallies = chosen.map((engine) => {
  const share = chosen.length === 1 ? total : (total * percentages[engine]) / 100
  return new Tally({ engine, seed, firstRound, rounds: Math.ceil(share / jobsPerRound) })
})

const began = performance.now()
const seconds = (): number => Math.round((performance.now() - began) / 1000)

const showProgress = (): void => {
  const parts = tallies.map((tally) => `${tally.count("jobs")} on ${tally.orders.engine}`)
  process.stderr.write(`${seconds()} s: ${parts.join(", ")}, of ${total} jobs${process.stderr.isTTY ? "\r" : "\n"}`)
}

/** Starts with the flags that replay it. */
const complain = (tally: Tally, violation: string): void => {
  tally.violations++
  console.log(`\n--seed ${seed} --engine ${tally.orders.engine} ${violation}\n`)
}

/** Bytes. */
const allowedGrowth = 1024 * 1024
/** Milliseconds without a report after which a host is taken to hang. Longer than its own patience with a job. */
const longestSilence = 150_000

const soak = async (tally: Tally): Promise<void> => {
  const script = join(import.meta.dirname, "host.ts")
  const host = spawnSandboxed([process.execPath, "--expose-gc", script, JSON.stringify(tally.orders)])
  const closed = once(host, "close")
  const end = (): void => void host.kill("SIGKILL")
  const silence = setTimeout(end, longestSilence)
  process.on("SIGINT", end).on("SIGTERM", end)
  for await (const line of createInterface(host.stdout)) {
    const report: Report = JSON.parse(line)
    tally.add(report)
    for (const violation of report.violations) complain(tally, violation)
    silence.refresh()
  }
  const [code] = await closed
  clearTimeout(silence)
  const reached = firstRound + tally.count("jobs") / jobsPerRound
  if (code !== 0) complain(tally, `--round ${reached}: the host crashed, hung or was interrupted`)
  for (const whose of measured) {
    const growth = tally.growth(whose)
    if (growth > allowedGrowth)
      complain(tally, `grew the ${whose}'s heap by ${growth} bytes in the last half of the run`)
  }
}

console.log(`Seed ${seed}\n`)
const progress = setInterval(showProgress, process.stderr.isTTY ? 250 : 10_000)
await Promise.all(tallies.map(soak))
clearInterval(progress)

console.log(`\n${tableOf(tallies)}\n\nIt took ${seconds()} s.`)
process.exitCode = tallies.some(({ violations }) => violations > 0) ? 1 : 0
