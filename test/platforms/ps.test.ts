// The code for macOS, run on Linux with a `ps` that is refused, or that hides what macOS hides.
import { execFileSync } from "node:child_process"
import { copyFileSync, realpathSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import { run } from "../release/consumer.ts"
import { need } from "../support/machine.ts"
import { cli, deniedOfOrphans, newFolder, orphanClaims, project } from "./support.ts"

/** Each is the body of a script that stands in for `ps`, with the real one as $ps. */
const standIns = {
  refused: "echo 'ps: Operation not permitted' >&2; exit 126",
  silent: "exit 0",
  "without -p": 'for word; do [ "$word" != -p ] || exit 1; done; exec $ps "$@"',
  "hiding environments": 'echo >>"$ps.runs"; case $1 in *eww) shift; exec $ps axww "$@" ;; esac; exec $ps "$@"',
}

/** Runs Node in a sandbox with such a `ps`, where it and every Node that it starts take the system for macOS. */
const onMac = (context, ps, args) => {
  for (const program of ["bwrap", "ps"]) need(context, program)
  const folder = newFolder()
  const real = realpathSync(execFileSync("sh", ["-c", "command -v ps"], { encoding: "utf8" }).trim())
  copyFileSync(real, join(folder, "ps"))
  writeFileSync(join(folder, "stand-in"), `#!/bin/sh\nps='${folder}/ps'\n${standIns[ps]}\n`, { mode: 0o755 })
  writeFileSync(join(folder, "mac.cjs"), 'Object.defineProperty(process, "platform", { value: "darwin" })')
  const sandbox = "bwrap --unshare-pid --unshare-net --die-with-parent --dev-bind / / --proc /proc".split(" ")
  const node = [process.execPath, ...args]
  return run(project, [...sandbox, "--ro-bind", join(folder, "stand-in"), real, ...node], {
    NODE_OPTIONS: `--require "${folder}/mac.cjs"`,
    PS_RUNS: join(folder, "ps.runs"),
  })
}

const { stray, bare, orphan } = orphanClaims

it.for([
  { ps: "without -p", no: [bare] },
  { ps: "refused", no: [stray, bare, orphan] },
])("with ps $ps, the doctor's answers are right", async ({ ps, no }, context) => {
  const report = await onMac(context, ps, [cli, "doctor", "--json"])
  // macOS has no real-time signals, so that probe could only say no.
  expect(report).not.toContain("real-time")
  expect(deniedOfOrphans(report)).toEqual(no)
})

describe.for(["refused", "silent"])("with ps %s", (ps) => {
  it.for(["stop", "kill"])("a %s ends the leader and its group, though they ignore SIGTERM", async (how, context) => {
    expect(await onMac(context, ps, ["orphans.js", how])).toMatch(/^ended$/m)
  })
})

it("an orphan whose environment is hidden is ended, because it was seen below its parent", async (context) => {
  expect(await onMac(context, "hiding environments", ["orphans.js", "seen"])).toMatch(/^ended$/m)
})
