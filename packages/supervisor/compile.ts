// Compiles the helper's C. The build and the tests share these flags.
import { spawnSync } from "node:child_process"
import { readdirSync } from "node:fs"
import { join } from "node:path"

const folder = join(import.meta.dirname, "src")

/** Every C file of the helper. */
export const sources: ReadonlyArray<string> = readdirSync(folder)
  .filter((name) => name.endsWith(".c"))
  .map((name) => join(folder, name))

/** Runs a compiler, which may be a command of several words. Gives why it failed, or `undefined` if it did not. */
export const compile = (command: string | ReadonlyArray<string>, args: ReadonlyArray<string>): string | undefined => {
  const [compiler = "", ...words] = [command].flat()
  const flags = ["-std=c11", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror", "-iquote", folder]
  const { status, error, stderr } = spawnSync(compiler, [...words, ...flags, ...args], { encoding: "utf8" })
  return status === 0 ? undefined : `${compiler}: ${error?.message ?? stderr.trim()}`
}
