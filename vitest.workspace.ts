import type { TestProjectInlineConfiguration } from "vitest/config"

const project = (name: string, folder: string, globalSetup: Array<string> = []): TestProjectInlineConfiguration => ({
  extends: true,
  test: { name, include: [`${folder}/**/*.test.ts`], globalSetup },
})

export default [
  project("core", "packages/core/test"),
  project("supervisor", "packages/supervisor/test"),
  project("testing", "packages/testing/test"),
  project("cli", "packages/cli/test"),
  project("opencode", "packages/opencode/test"),
  project("platform", "packages/platform/test"),
  project("conformance", "test/conformance"),
  project("probes", "test/probes"),
  project("host", "test/host", ["test/host/install.ts"]),
  project("release", "test/release"),
]
