// Replaces the compiled extension with a bundle that has Effect inside, because `pi install` leaves out peers.
import { readdirSync, rmSync } from "node:fs"
import { join } from "node:path"
import { build } from "esbuild"

const folder = join(import.meta.dirname, "../../dist/pi/src")

const kept = ["index.js", "index.d.ts"]
for (const name of readdirSync(folder)) if (!kept.includes(name)) rmSync(join(folder, name))

await build({
  entryPoints: [join(import.meta.dirname, "src/extension.ts")],
  outfile: join(folder, "extension.js"),
  bundle: true,
  minifySyntax: true,
  minifyWhitespace: true,
  platform: "node",
  format: "esm",
  target: "node22.19",
  // The package's own dependencies, which load on first use.
  external: ["node-pty", "@xterm/*", "jsonc-parser"],
  banner: { js: "// Includes Effect, under the MIT licence: Copyright (c) 2023 Effectful Technologies Inc." },
  logLevel: "warning",
})
