// `npm run bench [-- WAY… TEXT…]` prints the table of docs/benchmarks.md. Each row runs in a process of its own.
import { spawnSync } from "node:child_process"
import { availableParallelism, cpus, loadavg, release, type } from "node:os"
import { join } from "node:path"
import { printHead, printRow } from "./measure.ts"
import { rows } from "./rows/all.ts"
import { type WayName, wayNames } from "./ways.ts"

const titles: Readonly<Record<WayName, string>> = {
  library: "Library",
  spawner: "Spawner",
  daemon: "Daemon",
  cli: "CLI",
  mcp: "MCP",
  node: "`node` engine",
}

const refuse = (message: string): never => {
  console.error(message)
  process.exit(2)
}

const args = process.argv.slice(2)
const named = wayNames.filter((name) => args.includes(name))
const ways = named.length > 0 ? named : wayNames
const texts = args.filter((arg) => !Object.hasOwn(titles, arg))
const chosen = rows.filter(({ title }) => texts.length === 0 || texts.some((text) => title.includes(text)))

if (process.platform !== "linux") refuse("The benchmarks need Linux, since they compare both engines.")
if (args.includes("survivors")) {
  process.exit(spawnSync(process.execPath, [join(import.meta.dirname, "survivors.ts")], { stdio: "inherit" }).status)
}
if (chosen.length === 0)
  refuse(`No row has "${texts.join('" or "')}" in its title. The ways are ${wayNames.join(", ")}.`)

const machine = `${availableParallelism()} cores of ${cpus()[0]?.model.trim()}, ${type()} ${release().split("-")[0]}`
console.log(`${machine}, Node ${process.versions.node}, load ${loadavg()[0]?.toFixed(2)} at the start.\n`)

printHead(["Work", "Peer", ...ways.map((name) => titles[name])])
for (const row of chosen) {
  const script = [join(import.meta.dirname, "row.ts"), String(rows.indexOf(row)), ...ways]
  // Its stdout is discarded, since one row prints there.
  const { status, output } = spawnSync(process.execPath, script, { stdio: ["ignore", "ignore", "inherit", "pipe"] })
  if (status !== 0) process.exitCode = 1
  const cells: ReadonlyArray<string> = status === 0 ? JSON.parse(String(output[3])) : ["failed"]
  if (cells.some((cell) => cell !== "")) printRow([row.title, row.peer, ...cells])
}
