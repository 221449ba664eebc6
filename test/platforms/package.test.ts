// What the packed package holds once the helpers have been cross-compiled.
import { execFile } from "node:child_process"
import { readdirSync, readFileSync, statSync } from "node:fs"
import { join } from "node:path"
import { promisify } from "node:util"
import { expect, it } from "vitest"
import { root } from "../support/machine.ts"
import { installed } from "./support.ts"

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

it("a build for `npm pack` keeps the helpers and names them", async () => {
  // The whole build would replace `dist` under the other tests.
  const env = { ...process.env, npm_command: "pack", CC: "" }
  const { stderr } = await promisify(execFile)(process.execPath, ["packages/supervisor/build.ts"], { cwd: root, env })
  expect(stderr).toContain("This package holds helpers for Linux x64, Linux arm64, Windows x64.")
})

it("the installed package has each helper with a licence", () => {
  const helpers = ["arm64", "x64", "x64.exe"].map((end) => `custody-supervisor-${end}`)
  expect(readdirSync(join(installed, "dist/supervisor")).toSorted()).toEqual(
    helpers.flatMap((file) => [file, `${file}.LICENSE`]),
  )
})

it("the installed package, with all three helpers, is under 6 MB", () => {
  const files = readdirSync(installed, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile())
  expect(files.reduce((sum, { parentPath, name }) => sum + statSync(join(parentPath, name)).size, 0)).toBeLessThan(6e6)
})
