import { mkdirSync, mkdtempSync, rmSync } from "node:fs"
import { join } from "node:path"
import { buildSync } from "esbuild"
import { root } from "../../support/machine.ts"

/** Bundles a fixture of this folder for any runtime. It lies inside the package, where the engines find their parts. */
export const bundle = (name) => {
  const cache = join(root, "node_modules/.cache")
  mkdirSync(cache, { recursive: true })
  const folder = mkdtempSync(join(cache, "engine-"))
  const file = join(folder, "fixture.mjs")
  const entryPoints = [join(import.meta.dirname, name)]
  buildSync({ entryPoints, outfile: file, bundle: true, platform: "node", format: "esm", target: "node20" })
  return { file, remove: () => rmSync(folder, { recursive: true }) }
}
