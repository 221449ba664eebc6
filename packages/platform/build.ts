// Builds `dist`: one bundle with the core and Effect 4 inside, its types, the supervisor and the licence notices.
// Effect 3 stays outside, and is never read, so this needs only the root's node_modules.
import { execFileSync } from "node:child_process"
import { cpSync, existsSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { join, sep } from "node:path"
import { build } from "rolldown"
import { embeddable } from "../supervisor/helpers.ts"

const here = import.meta.dirname
const root = join(here, "../..")
const dist = join(here, "dist")

/**
 * `effect` is the user's Effect 3 in this folder, and the bundled Effect 4 everywhere else. The emulator and node-pty
 * are loaded only for a terminal, which a CommandExecutor never opens.
 */
const external = (name: string, importer = ""): boolean =>
  importer.startsWith(join(here, "src")) ? /^(effect|@effect)\b/.test(name) : /^(node-pty|@xterm\/)/.test(name)

rmSync(dist, { recursive: true, force: true })

const { output } = await build({
  input: join(here, "src/index.ts"),
  platform: "node",
  external,
  transform: { target: "node20.19", define: { EMBEDDED_HELPERS: JSON.stringify(embeddable()) } },
  output: { file: join(dist, "index.js"), codeSplitting: false, comments: { jsdoc: false } },
})

const tsc = [join(root, "node_modules/typescript/bin/tsc"), "--ignoreConfig", "--noCheck", "--noResolve"]
const declarations = ["--declaration", "--emitDeclarationOnly", "--outDir", dist, join(here, "src/index.ts")]
execFileSync(process.execPath, [...tsc, ...declarations], { stdio: ["ignore", 2, 2] })

const supervisor = join(root, "dist/supervisor")
if (existsSync(supervisor)) cpSync(supervisor, join(dist, "supervisor"), { recursive: true })

const bundled = output[0].moduleIds.flatMap(
  (file) => /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(file.replaceAll(sep, "/"))?.[1] ?? [],
)
const notices = [...new Set(bundled)].map((name) => {
  const read = (file: string): string => readFileSync(join(root, "node_modules", name, file), "utf8")
  return `## ${name} ${JSON.parse(read("package.json")).version}\n\n${read("LICENSE").trim()}\n`
})
writeFileSync(join(dist, "NOTICES.md"), ["# Licences of the code bundled in index.js\n", ...notices].join("\n"))
