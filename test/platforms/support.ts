// What the tests of Unix systems and of bundles share.
import { mkdtempSync, realpathSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { inject, onTestFinished } from "vitest"
import { cases } from "../conformance/engine/cases.ts"

/** Where the packed package is installed, with `app.js`. */
export const project: string = inject("project")

export const installed = join(project, "node_modules/effect-custody")

export const cli = join(installed, "dist/cli/custody.js")

/** What `app.js` prints when all is well. */
export const wholeAnswer = {
  engine: "supervisor",
  stdout: "hello\n",
  terminal: "drawn",
  piped: "xbc",
  executable: "/bin/cat",
}

/** A folder that lasts for the test, with no `node_modules` above it. */
export const newFolder = () => {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "custody-platform-")))
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }))
  return folder
}

/** What `runCases.ts` prints when these cases pass. */
export const passed = (topics, only = "") =>
  topics
    .flatMap((topic) => Object.keys(cases[topic]))
    .filter((name) => new RegExp(only).test(name))
    .map((name) => `ok ${name}\n`)
    .join("")

/** The claims of `custody doctor --json` that it did not answer with yes. */
export const denied = (report) =>
  JSON.parse(report).guarantees.flatMap(({ claim, holds, unknown }) => (holds ? [] : unknown ? `? ${claim}` : claim))
