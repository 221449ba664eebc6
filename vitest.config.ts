import { defineConfig } from "vitest/config"
import projects from "./vitest.workspace.ts"

// Vitest does not read a workspace file by itself.
export default defineConfig({
  test: { projects, testTimeout: 60_000, hookTimeout: 120_000, maxWorkers: 3 },
})
