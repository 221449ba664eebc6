import { createRequire } from "node:module"
import type { TestProjectInlineConfiguration } from "vitest/config"

const project = (name: string, folder: string, globalSetup: Array<string> = []): TestProjectInlineConfiguration => ({
  extends: true,
  test: { name, include: [`${folder}/**/*.test.ts`], globalSetup },
})

const fromTools = createRequire(new URL("test/tools/", import.meta.url))

/** Core again, on the oldest Effect that it supports, which is the one that the OpenCode host swaps in. */
const oldestEffect: TestProjectInlineConfiguration = {
  extends: true,
  plugins: [
    {
      name: "oldest-effect",
      enforce: "pre",
      resolveId: (id) =>
        /^effect(\/|$)/.test(id) ? fromTools.resolve(id.replace("effect", "effect-oldest")) : undefined,
    },
  ],
  test: {
    name: "effect-4.0.6",
    include: [
      "packages/core/test/{capture,command,job,output}/*.test.ts",
      "test/probes/{effect-version,failed-signal,interrupted-start,stranded-prompt}.test.ts",
    ],
    server: { deps: { inline: [/@effect\//] } },
  },
}

export default [
  oldestEffect,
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
