// Fresh Node processes: `custody`, and the scripts in `programs/`.
import { execFileSync, spawn } from "node:child_process"
import { once } from "node:events"
import { join } from "node:path"
import { check } from "./measure.ts"

export const root = join(import.meta.dirname, "../../..")

export const custody = join(root, "dist/cli/custody.js")

/** Node's arguments for a script. It goes as JavaScript, since stripping its types would take longer than it does. */
export const program = (name: string): ReadonlyArray<string> => {
  const source = join(import.meta.dirname, "programs", `${name}.ts`)
  const flags = ["--bundle", "--format=esm", "--platform=node", "--packages=external", "--tsconfig-raw={}"]
  const code = execFileSync(join(root, "node_modules/.bin/esbuild"), [source, ...flags], { encoding: "utf8" })
  return ["--input-type=module", "-e", code, "--"]
}

/** Runs Node with these arguments, and gives the last chunk that it prints. */
export const runNode = async (args: ReadonlyArray<string>): Promise<string> => {
  const child = spawn(process.execPath, args, { cwd: root, stdio: ["ignore", "pipe", "inherit"] })
  let last: unknown = ""
  child.stdout.on("data", (chunk) => (last = chunk))
  const [code] = await once(child, "close")
  check(code === 0, "a fresh process to succeed")
  return String(last)
}
