// Builds `dist`: the helper, the compiler's declarations, the library, and one bundle for the CLI and pi.
import { execFileSync } from "node:child_process"
import { chmodSync, globSync, rmSync } from "node:fs"
import { join, resolve } from "node:path"
import { build } from "rolldown"
import manifest from "../../package.json" with { type: "json" }
import { embeddable } from "../supervisor/helpers.ts"

const root = join(import.meta.dirname, "../..")
const source = join(root, "packages/custody/src")
const dist = join(root, "dist")

const node = (...args: ReadonlyArray<string>): string =>
  execFileSync(process.execPath, args, { cwd: root, encoding: "utf8", stdio: ["ignore", "pipe", 2] })

const tsc = (...args: ReadonlyArray<string>): string => node("node_modules/typescript/bin/tsc", ...args)

const entryPoints = Object.values(manifest.exports).filter((entry) => typeof entry !== "string")

// What a deleted source left behind would otherwise be shipped.
for (const name of globSync("*", { cwd: dist, exclude: ["supervisor"] })) rmSync(join(dist, name), { recursive: true })

node("packages/supervisor/build.ts")
node("packages/platform/build.ts")

// The compiler writes a declaration for every module, but users need only those that the entry points lead to.
tsc("-p", "packages/tools/tsconfig.build.json")
const listed = tsc(
  "--ignoreConfig",
  "--listFilesOnly",
  "--module",
  "nodenext",
  ...entryPoints.map(({ types }) => types),
)
const reached = new Set(listed.split(/\r?\n/).map((file) => resolve(root, file)))
for (const file of globSync("**/*.d.ts", { cwd: dist })) if (!reached.has(join(dist, file))) rmSync(join(dist, file))

/** Such as `spawner/index`. */
const libraryEntries = entryPoints
  .map((entry) => entry.default.slice("./dist/".length, -".js".length))
  .filter((name) => !name.startsWith("cli/"))

await build([
  {
    input: Object.fromEntries(libraryEntries.map((name) => [name, join(source, `${name}.ts`)])),
    platform: "node",
    external: /^(@|[\w-]+(\/|$))/,
    transform: { target: "node20.19", define: { EMBEDDED_HELPERS: JSON.stringify(embeddable()) } },
    output: { dir: dist, chunkFileNames: "chunks/[name]-[hash].js" },
  },
  // This one has Effect inside, because `npx` and `pi install` may bring another version of it, or none. It goes last,
  // since setup.mjs takes the age of custody.js for the age of the whole build.
  {
    input: { custody: join(source, "cli/main.ts"), pi: join(source, "hosts/pi/index.ts") },
    platform: "node",
    external: /^(node-pty|jsonc-parser|@xterm\/|@earendil-works\/)/,
    transform: { target: "node20.19" },
    output: {
      dir: join(dist, "cli"),
      minify: { compress: true, mangle: false },
      postBanner: "// Includes Effect, under the MIT licence: Copyright (c) 2023 Effectful Technologies Inc.",
    },
  },
])

chmodSync(join(dist, "cli/custody.js"), 0o755)
