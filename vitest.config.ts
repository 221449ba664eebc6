import { join } from "node:path"
import { defineConfig } from "vitest/config"
import { BaseSequencer, type TestSpecification } from "vitest/node"
import tsconfig from "./tsconfig.json" with { type: "json" }
import projects from "./vitest.workspace.ts"

const slow = /\/(?:git|tarball|sweep|permissions|lifetime|engine-seam)(?:\.slow)?\.test\.ts$/

/** A slow file that starts last would keep the run waiting on one core. */
class SlowFirst extends BaseSequencer {
  override async sort(files: Array<TestSpecification>): Promise<Array<TestSpecification>> {
    const sorted = await super.sort(files)
    return sorted.sort((a, b) => Number(slow.test(b.moduleId)) - Number(slow.test(a.moduleId)))
  }
}

/** The package's own names lead to its source, as they do for the type checker. */
const alias = Object.entries(tsconfig.compilerOptions.paths).map(([name, [source]]) => ({
  find: new RegExp(`^${name}$`),
  replacement: join(import.meta.dirname, source),
}))

// Vitest does not read a workspace file by itself.
export default defineConfig({
  resolve: { alias },
  test: { projects, testTimeout: 60_000, hookTimeout: 120_000, maxWorkers: 3, sequence: { sequencer: SlowFirst } },
})
