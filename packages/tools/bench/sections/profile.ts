// Where the time of one short command goes, by V8's sampling profiler.
import type { Profiler } from "node:inspector"
import { Session } from "node:inspector/promises"
import { heading, table } from "../measure.ts"
import { open } from "../subjects.ts"

const [warmUp, measured] = [500, 5000]

const { shell, run, close } = await open("supervisor")
const echo = async (times: number): Promise<void> => {
  for (let done = 0; done < times; done++) await run(shell.run(["/bin/echo", "hi"]))
}

const inspector = new Session()
inspector.connect()
await inspector.post("Profiler.enable")
await echo(warmUp)
await inspector.post("Profiler.start")
await echo(measured)
const { profile } = await inspector.post("Profiler.stop")
await close()

const partOf = ({ callFrame: { functionName, url } }: Profiler.ProfileNode): string => {
  if (functionName === "(idle)") return "Waiting for the keeper and the program"
  if (functionName === "(garbage collector)") return "Collecting garbage"
  if (url.includes("/node_modules/effect/")) return "Effect's runtime"
  return url.includes("/dist/") ? "The library's own code" : "Node and its system calls"
}

const busyFunctionOf = (node: Profiler.ProfileNode): string | undefined =>
  /^\w/.test(node.callFrame.functionName) ? `\`${node.callFrame.functionName}\`` : undefined

const samplesIn = (nodes: ReadonlyArray<Profiler.ProfileNode>): number =>
  nodes.reduce((sum, { hitCount = 0 }) => sum + hitCount, 0)

/** The percent of all samples under each name, the largest first. */
const sharesBy = (nameOf: (node: Profiler.ProfileNode) => string | undefined): Array<[string, number]> => {
  const shares = new Map<string, number>()
  const all = samplesIn(profile.nodes)
  for (const node of profile.nodes) {
    const name = nameOf(node)
    if (name !== undefined) shares.set(name, (shares.get(name) ?? 0) + (100 * samplesIn([node])) / all)
  }
  return Array.from(shares).sort(([, a], [, b]) => b - a)
}

heading(
  "The profile of a spawn",
  "Percent of the host's time over 5,000 runs of `/bin/echo hi` on the `supervisor` engine, and its five costliest functions.",
)
table(["Part", "%"], ...sharesBy(partOf))
table(["Function", "%"], ...sharesBy(busyFunctionOf).slice(0, 5))
