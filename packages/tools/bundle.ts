// Bundles an entry with Effect inside, so that it runs whichever version of Effect the user has, or none.
import { readFile } from "node:fs/promises"
import { basename, dirname } from "node:path"
import { build, type Plugin } from "esbuild"

const fromIndex = /^import \{([^}]*)\} from "(effect(?:\/[a-z]+)?|@effect\/platform-node)";?$/gm

const byModule = (_: string, names: string, index: string): string =>
  names
    .split(",")
    .map((name) => name.trim())
    .filter((name) => name !== "" && !name.startsWith("type "))
    .map((name) => name.split(" as "))
    .map(([name = "", local = name]) =>
      /^[A-Z]/.test(name)
        ? `import * as ${local} from "${index}/${name}";`
        : `import { ${name} as ${local} } from "effect/Function";`,
    )
    .join("")

/** Turns each import of an index of Effect into imports of the modules that it names. */
export const importByModule = (code: string): string => code.replace(fromIndex, byModule)

/** esbuild keeps the whole of a module that is reached through an index, which doubles the time to start. */
const withoutIndexes: Plugin = {
  name: "without-indexes",
  setup: (bundler) =>
    bundler.onLoad({ filter: /\.ts$/ }, async ({ path }) => ({
      contents: importByModule(await readFile(path, "utf8")),
      loader: "ts",
    })),
}

/** Empties the modules whose import paths match, with all that only they import. Each name that is imported from one is `undefined`. */
export const without = (filter: RegExp): Plugin => ({
  name: "without",
  setup: (bundler) => {
    bundler.onResolve({ filter }, () => ({ path: "nothing.cjs", namespace: "without" }))
    bundler.onLoad({ filter: /./, namespace: "without" }, () => ({ contents: "module.exports = {}" }))
  },
})

/** What the entry imports dynamically goes into files of its own, beside `outfile`, and costs nothing at the start. */
export const bundle = async (entry: string, outfile: string, ...plugins: ReadonlyArray<Plugin>): Promise<void> => {
  const name = basename(outfile, ".js")
  await build({
    entryPoints: { [name]: entry },
    outdir: dirname(outfile),
    chunkNames: `${name}-[hash]`,
    splitting: true,
    bundle: true,
    minifySyntax: true,
    minifyWhitespace: true,
    platform: "node",
    format: "esm",
    target: "node20.19",
    // The package's own dependencies, which load on first use.
    external: ["node-pty", "@xterm/*", "jsonc-parser"],
    banner: {
      js: "// Includes Effect, under the MIT licence: Copyright (c) 2023 Effectful Technologies Inc.",
    },
    plugins: [...plugins, withoutIndexes],
    logLevel: "warning",
  })
}
