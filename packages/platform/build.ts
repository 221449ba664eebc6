// Builds `dist`: one bundle with the core and Effect 4 inside, its types, the supervisor and the licence notices.
// Effect 3 stays outside, and is never read, so this needs only the root's node_modules.
import { execFileSync } from "node:child_process"
import { cpSync, existsSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { build, type Plugin } from "esbuild"
import { embeddable } from "../supervisor/helpers.ts"

const here = import.meta.dirname
const root = join(here, "../..")
const dist = join(here, "dist")

/** `effect` is the user's Effect 3 in this folder, and the bundled Effect 4 everywhere else. */
const peers: Plugin = {
  name: "peers",
  setup: (bundler) =>
    bundler.onResolve({ filter: /^(effect|@effect\/platform)(\/|$)/ }, ({ importer }) =>
      importer.startsWith(join(here, "src")) ? { external: true } : undefined,
    ),
}

rmSync(dist, { recursive: true, force: true })

const { metafile } = await build({
  absWorkingDir: root,
  entryPoints: [join(here, "src/index.ts")],
  outfile: join(dist, "index.js"),
  bundle: true,
  format: "esm",
  platform: "node",
  target: "node20.19",
  // Loaded only for a terminal, which a CommandExecutor never opens.
  external: ["node-pty", "@xterm/*"],
  plugins: [peers],
  define: { EMBEDDED_HELPERS: JSON.stringify(embeddable()) },
  metafile: true,
})

const tsc = [join(root, "node_modules/typescript/bin/tsc"), "--ignoreConfig", "--noCheck", "--noResolve"]
const declarations = ["--declaration", "--emitDeclarationOnly", "--outDir", dist, join(here, "src/index.ts")]
execFileSync(process.execPath, [...tsc, ...declarations], { stdio: ["ignore", 2, 2] })

const supervisor = join(root, "dist/supervisor")
if (existsSync(supervisor)) cpSync(supervisor, join(dist, "supervisor"), { recursive: true })

const bundled = Object.keys(metafile.inputs).flatMap(
  (file) => /^node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(file)?.[1] ?? [],
)
const notices = [...new Set(bundled)].map((name) => {
  const read = (file: string): string => readFileSync(join(root, "node_modules", name, file), "utf8")
  return `## ${name} ${JSON.parse(read("package.json")).version}\n\n${read("LICENSE").trim()}\n`
})
writeFileSync(join(dist, "NOTICES.md"), ["# Licences of the code bundled in index.js\n", ...notices].join("\n"))
