// Bundles the CLI with Effect inside, so that it runs whichever version of Effect the user has, or none.
import { join } from "node:path"
import { build } from "esbuild"

await build({
  entryPoints: [join(import.meta.dirname, "src/main.ts")],
  outfile: join(import.meta.dirname, "../../dist/cli/custody.js"),
  bundle: true,
  minifySyntax: true,
  minifyWhitespace: true,
  platform: "node",
  format: "esm",
  target: "node20.19",
  // The package's own dependencies, which load on first use.
  external: ["node-pty", "@xterm/*", "jsonc-parser"],
  banner: {
    js: "#!/usr/bin/env node\n// Includes Effect, under the MIT licence: Copyright (c) 2023 Effectful Technologies Inc.",
  },
  logLevel: "warning",
})
