// The suites of `windows/suites`, on a real Windows build of Node under Wine. WINDOWS_TESTS is a pattern for their tests' names.
import { spawnSync } from "node:child_process"
import { existsSync, mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { afterAll, expect, it } from "vitest"
import { lacking, need } from "../support/machine.ts"
import { makeKit, suites } from "./windows/kit.ts"
import { makePrefix, runNode, sandbox } from "./windows/wine.ts"

const folder = mkdtempSync(join(tmpdir(), "custody-wine-"))
afterAll(() => rmSync(folder, { recursive: true, force: true }))

// Spaces and brackets are common in the paths of Windows.
const kit = join(folder, "the kit (x64)")

let prepared
const prepare = async () => {
  const [prefix] = await Promise.all([makePrefix(folder), makeKit(kit)])
  expect(prefix).toMatchObject({ status: 0 })
}

it.for(suites)("under Wine: %s", { timeout: 900_000 }, async (suite, context) => {
  for (const program of ["wine", "unshare", "setarch", "busybox"]) need(context, program)
  if (spawnSync("unshare", [...sandbox, "true"]).status !== 0) lacking(context, "user namespaces are not allowed")
  if (!existsSync(join(import.meta.dirname, ".tools/windows/msys")))
    lacking(context, "the bash of MSYS needs micromamba")
  await (prepared ??= prepare())
  const { status, output } = await runNode(
    folder,
    [join(kit, `dist/${String(suite)}.mjs`), process.env.WINDOWS_TESTS ?? ""],
    context.signal,
  )
  if (process.env.WINDOWS_TESTS && /^0 of 0 passed$/m.test(output)) context.skip("none of its tests has such a name")
  console.log(output)
  expect(output).toMatch(/\b([1-9]\d*) of \1 passed$/m)
  expect(status).toBe(0)
})
