// Runs the scripts in `programs/`, each in a fresh process that has loaded nothing else.
import { execFileSync } from "node:child_process"
import { existsSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { transformSync } from "esbuild"

export const root = join(import.meta.dirname, "../../..")

/** The path of Node 20. */
export const oldestNode = (): string => {
  const tools = join(root, "test/tools")
  if (!existsSync(join(tools, "node_modules"))) execFileSync("npm", ["ci", "--loglevel=error"], { cwd: tools })
  return join(tools, "node_modules/.bin/node")
}

/** Node's flags for a script. It goes as JavaScript, since Node 20 cannot strip types and Node 24 is slow to. */
export const flagsFor = (name: string): ReadonlyArray<string> => {
  const source = readFileSync(join(import.meta.dirname, "programs", `${name}.ts`), "utf8")
  return ["--input-type=module", "-e", transformSync(source, { loader: "ts" }).code]
}

/** Gives what the process prints. */
export const runNode = (node: string, ...args: ReadonlyArray<string>): string =>
  execFileSync(node, args, { cwd: root, encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] })
