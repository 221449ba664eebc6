// The README's example and the guides, in a stranger's project.
import { mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { afterAll, expect, it } from "vitest"
import { examples, newProject, run, unkept } from "../release/consumer.ts"
import { root } from "../support/machine.ts"
import { ownRuntimeFolder } from "../support/transports.ts"

ownRuntimeFolder()

const project = newProject()
afterAll(() => rmSync(project, { recursive: true, force: true }))

mkdirSync(join(project, "node_modules"))
symlinkSync(root, join(project, "node_modules/effect-custody"))
for (const name of ["effect", "@effect"])
  symlinkSync(join(root, "node_modules", name), join(project, "node_modules", name))

/** The guide to sessions tells a user of macOS to name a newer bash. */
const withNewerBash = (code) => code.replace(".session()", ".session({ shell: process.env.NEWER_BASH })")

it.each(examples.filter(({ name }) => /^(README|guides)/.test(name)))("$name prints what it says", async (example) => {
  writeFileSync(join(project, `${example.name}.ts`), withNewerBash(example.code))
  expect(unkept(example, await run(project, [process.execPath, `${example.name}.ts`]))).toEqual([])
})

it("npm start shows its tour", async () => {
  expect(await run(root, ["npm", "start"])).toMatch(/You said y[^]*It was stopped.*on the node engine/)
})
