// Installs and builds whatever is missing or stale. Plain JavaScript, because on a fresh clone only Node 20 is there.
import { spawnSync } from "node:child_process"
import { existsSync, readdirSync, statSync } from "node:fs"
import { join } from "node:path"

const root = join(import.meta.dirname, "../..")

/** @type {(path: string) => number} */
const modified = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0

/** @type {(folder: string) => number} */
const newestSource = (folder) =>
  Math.max(
    0,
    ...readdirSync(folder, { withFileTypes: true })
      .filter(({ name }) => !["node_modules", "dist", "test"].includes(name))
      .map((entry) => (entry.isDirectory() ? newestSource : modified)(join(folder, entry.name))),
  )

/** Progress goes to stderr, so that stdout stays the CLI's. @type {(folder: string, ...args: string[]) => void} */
const npm = (folder, ...args) => {
  const { status } = spawnSync("npm", args, {
    cwd: folder,
    stdio: ["ignore", 2, 2],
    shell: process.platform === "win32",
  })
  if (status !== 0) process.exit(status ?? 1)
}

/** `npm pack --dry-run` hands its flag on, in the environment. */
const cleanInstall = ["ci", "--include=dev", "--no-dry-run", "--no-audit", "--no-fund", "--loglevel=error"]

/** @type {(folder: string) => void} */
const install = (folder) => {
  const lock = join(folder, "package-lock.json")
  if (!existsSync(lock) || modified(join(folder, "node_modules/.package-lock.json")) >= modified(lock)) return
  npm(folder, ...cleanInstall)
}

// `npm pack` runs `prepare` with nothing installed. An install ends with a `prepare` of its own, which then builds.
if (process.argv.includes("--prepare")) {
  if (existsSync(join(root, "node_modules/rolldown"))) npm(root, "run", "-s", "build")
  else npm(root, ...cleanInstall)
  process.exit()
}

install(root)
if (process.argv.includes("--tests")) {
  install(join(root, "test/tools"))
  install(join(root, "packages/platform"))
}
if (process.argv.includes("--slow")) {
  install(join(root, "test/hosts/tools"))
  install(join(root, "test/hosts/mcp"))
  install(join(root, "test/hosts/pi"))
  install(join(root, "test/hosts/clients"))
  install(join(root, "test/programs"))
}
if (process.argv.includes("--platforms")) install(join(root, "test/platforms"))
if (modified(join(root, "dist/cli/custody.js")) < newestSource(join(root, "packages"))) npm(root, "run", "-s", "build")
