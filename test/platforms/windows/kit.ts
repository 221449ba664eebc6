// Makes a folder that holds all that the suites need on Windows, apart from Node: `node test/platforms/windows/kit.ts FOLDER`.
import { cpSync, readdirSync } from "node:fs"
import { join, parse } from "node:path"
import { build } from "esbuild"

const here = import.meta.dirname
const root = join(here, "../../..")
const tools = join(here, "../.tools/windows")

export const suites = readdirSync(join(here, "suites")).map((file) => parse(file).name)

const bundle = (contents, outfile) =>
  build({
    stdin: { contents, resolveDir: here },
    outfile,
    bundle: true,
    platform: "node",
    format: "esm",
    target: "node22",
    alias: { "@effect/vitest": join(here, "runner.ts") },
    external: ["node-pty"],
    banner: {
      js: 'import { createRequire as makeRequire } from "node:module"; const require = makeRequire(import.meta.url);',
    },
    // The package says that its modules have no side effects, but importing a suite declares its tests.
    ignoreAnnotations: true,
    logLevel: "error",
  })

export const makeKit = async (folder) => {
  const copy = (from, to) => cpSync(from, join(folder, to), { recursive: true })
  for (const path of ["package.json", "dist/cli", "dist/supervisor/custody-supervisor-x64.exe"])
    copy(join(root, path), path)
  for (const name of ["act", "args", "cat", "ps", "sleep", "true", "yes"])
    copy(join(tools, "act.exe"), `bin/${name}.exe`)
  for (const name of ["bash.exe", "msys-2.0.dll"])
    copy(join(tools, "msys/Library/usr/bin", name), `msys/usr/bin/${name}`)
  // MSYS warns of a missing /tmp.
  cpSync(join(root, "LICENSE"), join(folder, "msys/tmp/LICENSE"))
  await Promise.all([
    bundle('import "./fixtures/host.ts"', join(folder, "dist/host.mjs")),
    build({
      entryPoints: [join(here, "fixtures/app.ts")],
      outfile: join(folder, "app.cjs"),
      bundle: true,
      platform: "node",
      alias: { "effect-custody": join(root, "dist/index.js") },
      logLevel: "error",
    }),
    ...suites.map((name) =>
      bundle(
        `import "./machine.ts"; import "./suites/${name}.ts"; import { runAll } from "./runner.ts"; await runAll()`,
        join(folder, `dist/${name}.mjs`),
      ),
    ),
  ])
}

if (import.meta.main) await makeKit(process.argv[2])
