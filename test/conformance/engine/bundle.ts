import { cpSync, existsSync, mkdirSync, mkdtempSync, rmSync } from "node:fs"
import { join } from "node:path"
import { buildSync } from "esbuild"
import { root } from "../../support/machine.ts"

/** Bundles a fixture of this folder for any runtime. It lies in a small copy of the package, with the helpers. */
export const bundle = (name) => {
  const cache = join(root, "node_modules/.cache")
  mkdirSync(cache, { recursive: true })
  const folder = mkdtempSync(join(cache, "engine-"))
  cpSync(join(root, "package.json"), join(folder, "package.json"))
  const helpers = "dist/supervisor"
  if (existsSync(join(root, helpers))) cpSync(join(root, helpers), join(folder, helpers), { recursive: true })
  const file = join(folder, "dist/fixture.mjs")
  const entryPoints = [join(import.meta.dirname, name)]
  buildSync({ entryPoints, outfile: file, bundle: true, platform: "node", format: "esm", target: "node20" })
  return { file, remove: () => rmSync(folder, { recursive: true }) }
}
