// The node engine knows a process that it has seen below its parent, so the doctor must not take luck for a guarantee.
import { chmodSync, copyFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { run } from "../release/consumer.ts"
import { need } from "../support/machine.ts"
import { cli, deniedOfOrphans, newFolder, orphanClaims, project } from "./support.ts"

const { stray, bare, orphan } = orphanClaims

/** What the doctor denies about orphans, when every exit of Node outlasts several of the engine's looks. */
const withSlowExits = async (node) => {
  const preload = join(newFolder(), "slowExit.cjs")
  writeFileSync(preload, 'process.on("exit", () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 500))')
  const report = await run(project, [...node, cli, "doctor", "--json", "--engine", "node"], {
    NODE_OPTIONS: `--require "${preload}"`,
  })
  return deniedOfOrphans(report)
}

it("a parent that is slow to exit does not make an orphan without a marker pass for found", async () => {
  expect(await withSlowExits([process.execPath])).toEqual([bare])
})

// Linux hides the environment of a program that its user may run but not read, except from root with its capabilities.
it("nor an orphan whose environment cannot be read", async (context) => {
  const isRoot = process.getuid() === 0
  if (isRoot) need(context, "setpriv")
  const node = join(newFolder(), "node")
  copyFileSync(process.execPath, node)
  chmodSync(node, 0o111)
  const powerless = isRoot ? ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] : []
  expect(await withSlowExits([...powerless, node])).toEqual([stray, bare, orphan])
})
