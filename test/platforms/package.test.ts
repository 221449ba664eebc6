// What the packed package holds once the helpers have been cross-compiled.
import { execFile } from "node:child_process"
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { promisify } from "node:util"
import { expect, it } from "vitest"
import { root } from "../support/machine.ts"

const programHeaders = (elf) =>
  Array.from({ length: elf.readUInt16LE(56) }, (_, index) =>
    elf.readUInt32LE(Number(elf.readBigUInt64LE(32)) + index * elf.readUInt16LE(54)),
  )

it.for([
  { arch: "x64", machine: 62 },
  { arch: "arm64", machine: 183 },
])("the helper for Linux $arch is for that machine, and needs no loader", ({ arch, machine }) => {
  const elf = readFileSync(join(root, `dist/supervisor/custody-supervisor-${arch}`))
  const [load, interpreter] = [1, 3]
  expect(elf.readUInt16LE(18)).toBe(machine)
  expect(programHeaders(elf)).toContain(load)
  expect(programHeaders(elf)).not.toContain(interpreter)
})

it("a build for `npm pack` keeps the helpers and names them, and each is packed with a licence", async () => {
  const run = (program, args, env = {}) =>
    promisify(execFile)(program, args, { cwd: root, env: { ...process.env, ...env }, maxBuffer: 1 << 26 })
  // The whole build would replace `dist` under the other tests.
  const { stderr } = await run(process.execPath, ["packages/supervisor/build.ts"], { npm_command: "pack", CC: "" })
  expect(stderr).toContain("This package holds helpers for Linux x64, Linux arm64")
  const { stdout } = await run("npm", ["pack", "--dry-run", "--json", "--ignore-scripts"])
  const helpers = ["x64", "arm64"].map((arch) => `dist/supervisor/custody-supervisor-${arch}`)
  expect(JSON.parse(stdout)[0].files.map(({ path }) => path)).toEqual(
    expect.arrayContaining(helpers.flatMap((file) => [file, `${file}.LICENSE`])),
  )
})
