// The suites. `npm test` runs the projects named quick*. The projects root, macos* and platforms are each a suite of that
// name, and `npm run test:slow` runs all the others.
import { createRequire } from "node:module"
import { join } from "node:path"
import { defineConfig, type TestProjectInlineConfiguration } from "vitest/config"
import { BaseSequencer, type TestSpecification } from "vitest/node"
import { offline } from "./test/hosts/offline.ts"
import { macos } from "./test/macos/standIn.ts"
import tsconfig from "./tsconfig.json" with { type: "json" }

type Options = NonNullable<TestProjectInlineConfiguration["test"]>

const project = (name: string, include: Array<string>, exclude: Array<string>, options: Options = {}) => ({
  extends: true as const,
  test: { name, include, exclude: ["**/node_modules", ...exclude], ...options },
})

const host = ["test/hosts/**/*.test.ts"]

const platforms = ["test/platforms/**/*.test.ts"]

const asRoot = ["test/root/*.test.ts"]

const onMac = ["test/macos/*.test.ts"]

const slow = [
  "{packages,test}/**/*.slow.test.ts",
  // These build the helper with sanitizers.
  "packages/supervisor/test/{faults,protocol}.test.ts",
]

/** These mock a module or watch one load, so each needs a process of its own. */
const isolated = ["test/unit/output/{loading,logs}.test.ts", "test/unit/job/{endings,fallback}.test.ts"]

const fromTools = createRequire(new URL("test/tools/", import.meta.url))

/** Core again, on the oldest Effect that it supports, which is the one that the OpenCode host swaps in. */
const oldestEffect: TestProjectInlineConfiguration = {
  ...project(
    "effect-4.0.6",
    [
      "test/unit/{capture,command,job,output}/*.test.ts",
      "test/probes/{effect-version,failed-signal,interrupted-start,stranded-prompt}.test.ts",
    ],
    slow,
    { server: { deps: { inline: [/@effect\//] } } },
  ),
  plugins: [
    {
      name: "oldest-effect",
      enforce: "pre",
      resolveId: (id) =>
        /^effect(\/|$)/.test(id) ? fromTools.resolve(id.replace("effect", "effect-oldest")) : undefined,
    },
  ],
}

/** The conformance suite again, with the jobs in another process. What is left out tests an engine or the host itself. */
const through = (transport: string): TestProjectInlineConfiguration =>
  project(
    `through:${transport}`,
    ["test/conformance/*.test.ts"],
    [...slow, "test/conformance/{engine-*,full-disk,parity}.test.ts"],
    { isolate: false, env: { CUSTODY_TEST_TRANSPORT: transport }, setupFiles: ["test/remote/setup.ts"] },
  )

const everything = ["{packages,test}/**/*.test.ts"]

const notQuick = [...host, ...platforms, ...asRoot, ...onMac, ...slow, ...isolated]

/** The quick suite again, and the stand-in's own tests. The report of the API needs the compiler's build for macOS. */
const standIn = project(
  "macos",
  everything,
  [...host, ...platforms, ...asRoot, ...slow, ...isolated, "test/release/api.test.ts"],
  { isolate: false, pool: macos },
)

/** The slow files that say most about another system. */
const slowInStandIn = project(
  "macos:slow",
  ["test/conformance/engine-hosts", "test/unit/cli/run", "test/unit/spawner/hosts"].map(
    (name) => `${name}.slow.test.ts`,
  ),
  [],
  { pool: macos },
)

const projects = [
  // Files share their worker's modules, because loading Effect and core takes longer than most files' tests.
  project("quick", everything, notQuick, { isolate: false }),
  project("quick:isolated", isolated, []),
  project("slow", slow, [...host, ...platforms]),
  project("slow:host", host, [], { globalSetup: ["test/hosts/install.ts"], pool: offline }),
  oldestEffect,
  // Emulation is slow, and slower still on a busy machine.
  project("platforms", platforms, [], {
    testTimeout: 600_000,
    hookTimeout: 600_000,
    globalSetup: ["test/platforms/install.ts"],
  }),
  project("root", asRoot, []),
  standIn,
  slowInStandIn,
  through("stdio"),
  through("daemon"),
]

const slowest =
  /\/(?:entries|git|tarball|sweep|permissions|lifetime|engine-seam|dialogue|stopping|writing)(?:\.slow)?\.test\.ts$/

/** A slow file that starts last would keep the run waiting on one core. */
class SlowFirst extends BaseSequencer {
  override async sort(files: Array<TestSpecification>): Promise<Array<TestSpecification>> {
    const sorted = await super.sort(files)
    return sorted.sort((a, b) => Number(slowest.test(b.moduleId)) - Number(slowest.test(a.moduleId)))
  }
}

/** The package's own names lead to its source, as they do for the type checker. */
const alias = Object.entries(tsconfig.compilerOptions.paths).map(([name, [source]]) => ({
  find: new RegExp(`^${name}$`),
  replacement: join(import.meta.dirname, source),
}))

export default defineConfig({
  resolve: { alias },
  test: { projects, testTimeout: 60_000, hookTimeout: 120_000, maxWorkers: 3, sequence: { sequencer: SlowFirst } },
})
