// The suites of `windows/suites`, on a real Windows build of Node under Wine. WINDOWS_TESTS is a pattern for their tests' names.
import { spawnSync } from "node:child_process"
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs"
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

const needWine = (context) => {
  for (const program of ["wine", "unshare", "setarch", "busybox"]) need(context, program)
  if (spawnSync("unshare", [...sandbox, "true"]).status !== 0) lacking(context, "user namespaces are not allowed")
  if (!existsSync(join(import.meta.dirname, ".tools/windows/msys")))
    lacking(context, "the bash of MSYS needs micromamba")
  return (prepared ??= prepare())
}

it.for(suites)("under Wine: %s", { timeout: 900_000 }, async (suite, context) => {
  await needWine(context)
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

it.for([
  { what: "once is repeated", says: "ok", crashes: 1, runs: 2, status: 0 },
  { what: "after a failure is not repeated", says: "FAILED", crashes: 1, runs: 1, status: null },
  { what: "every time is given up", says: "ok", crashes: 9, runs: 5, status: null },
])(
  "a run in which Wine's server crashes $what",
  { timeout: 180_000 },
  async ({ says, crashes, runs, status }, context) => {
    await needWine(context)
    const own = mkdtempSync(join(folder, "crash-"))
    // Wine runs a program of Linux's under any name. This one sends SIGSEGV to the server of our own prefix.
    writeFileSync(join(own, "crash.exe"), "#!/bin/sh\nexec wineserver -k11\n", { mode: 0o700 })
    writeFileSync(
      join(own, "main.cjs"),
      `process.chdir(__dirname)
    console.log("${says} a test")
    require("fs").appendFileSync("runs", ".")
    if (require("fs").statSync("runs").size <= ${crashes}) {
      // The program runs, but Wine has no handle to give for it, so this throws.
      try { require("child_process").spawn("./crash.exe", { stdio: "ignore", detached: true }) } catch {}
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60_000)
    }`,
    )
    const result = await runNode(folder, [join(own, "main.cjs")], context.signal)
    expect(readFileSync(join(own, "runs"), "utf8")).toHaveLength(runs)
    expect(result).toEqual({ status, output: expect.stringContaining(`${says} a test`) })
  },
)
