// `npm run bench [-- SECTION…]`. A section is a script in `sections/` that prints Markdown. Each runs by itself.
import { spawnSync } from "node:child_process"
import { readdirSync } from "node:fs"
import { availableParallelism, cpus, loadavg, release, type } from "node:os"
import { basename, join } from "node:path"

const folder = join(import.meta.dirname, "sections")
const known = readdirSync(folder)
  .filter((file) => file.endsWith(".ts"))
  .map((file) => basename(file, ".ts"))
const asked = process.argv.slice(2)

const unknown = asked.filter((name) => !known.includes(name))
if (unknown.length > 0) {
  console.error(`There is no section ${unknown.join(" or ")}. There are: ${known.join(", ")}.`)
  process.exit(2)
}
if (process.platform !== "linux") {
  console.error("The benchmarks need Linux, since they compare both engines and read /proc.")
  process.exit(2)
}

const machine = `${availableParallelism()} cores of ${cpus()[0]?.model.trim()}, ${type()} ${release().split("-")[0]}`
console.log(`${machine}, Node ${process.versions.node}, load ${loadavg()[0]?.toFixed(2)} at the start.\n`)

for (const name of asked.length > 0 ? asked : known) {
  const began = performance.now()
  const { status } = spawnSync(process.execPath, ["--expose-gc", join(folder, `${name}.ts`)], { stdio: "inherit" })
  console.error(
    `(${name} ${status === 0 ? "took" : "FAILED after"} ${Math.round((performance.now() - began) / 1000)} s)\n`,
  )
  if (status !== 0) process.exitCode = 1
}
