// Joins core's compiled modules into a few files. Node takes longer to find some 250 modules than to run them.
import { globSync, mkdirSync, rmSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { build } from "esbuild"

const folder = join(import.meta.dirname, "../../dist/core/src")

/** The supervisor's build writes this module later, so it stays a file of its own. */
const embedded = "engine/embedded.js"

const { outputFiles } = await build({
  absWorkingDir: folder,
  entryPoints: ["index.js", "internal.js", "far.js", "spawner/index.js"],
  outdir: ".",
  bundle: true,
  splitting: true,
  packages: "external",
  platform: "node",
  format: "esm",
  allowOverwrite: true,
  write: false,
  tsconfigRaw: {},
  plugins: [
    {
      name: "embedded",
      setup: (bundler) =>
        bundler.onResolve({ filter: /^\.\/embedded\.js$/ }, () => ({ path: `./${embedded}`, external: true })),
    },
  ],
})

for (const file of globSync("**/*.js", { cwd: folder })) if (file !== embedded) rmSync(join(folder, file))
for (const { path, contents } of outputFiles) {
  mkdirSync(dirname(path), { recursive: true })
  writeFileSync(path, contents)
}
