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

/** What `custody doctor` claims about orphans. */
export const orphanClaims = {
  stray: "finds a process that leaves its session and its parent",
  bare: "finds one that also clears its environment",
  job: "stops jobs when the host is killed",
  orphan: "then also stops a process that has left its session and its parent",
}

/** The claims of `custody doctor --json` that it did not answer with yes. */
export const denied = (report) =>
  JSON.parse(report).guarantees.flatMap(({ claim, holds, unknown }) => (holds ? [] : unknown ? `? ${claim}` : claim))

/** Those of them that are about orphans. */
export const deniedOfOrphans = (report) =>
  denied(report).filter((answer) => Object.values(orphanClaims).some((claim) => answer.endsWith(claim)))
