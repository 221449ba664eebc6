// The repository itself, installed by its git URL on a machine with no C compiler.
import { existsSync, mkdirSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs"
import { delimiter, join } from "node:path"
import { expect, it, onTestFinished } from "vitest"
import { need, root, tool } from "../support/machine.ts"
import { plainClone } from "./clone.ts"
import { devDependency, examples, install, newProject, run, unkept } from "./consumer.ts"

/** A folder with every program on the PATH, but for compilers and the checkout's own tools. */
const withoutCompilers = (folder) => {
  mkdirSync(folder)
  const names = new Set()
  for (const bin of process.env.PATH.split(delimiter).filter((bin) => existsSync(bin) && !bin.startsWith(root))) {
    for (const name of readdirSync(bin)) {
      if (!names.has(name) && !/(^|-)(cc|c89|c99|gcc|clang|[cg]\+\+)(-|$)/.test(name))
        symlinkSync(join(bin, name), join(folder, name))
      names.add(name)
    }
  }
  return folder
}

it("installs from git with no C compiler, and runs on the node engine", { timeout: 600_000 }, async (context) => {
  need(context, "git")
  if (!existsSync(join(root, ".git"))) context.skip("this is not a git checkout")
  const project = newProject()
  onTestFinished(() => rmSync(project, { recursive: true, force: true }))

  const repository = await plainClone(join(project, "repository"))
  const env = { PATH: withoutCompilers(join(project, "bin")), CC: undefined }
  await install(project, [`git+file://${repository}`, devDependency("effect")], env)

  const [readme] = examples
  writeFileSync(join(project, "readme.mjs"), readme.code)
  for (const runtime of [tool("node"), process.execPath, tool("bun")]) {
    expect(unkept(readme, await run(project, [runtime, "readme.mjs"]))).toEqual([])
  }
  const custody = ["node_modules/.bin/custody", "run", "--json", "-c", "echo hello"]
  expect(JSON.parse(await run(project, custody))).toMatchObject({ stdout: "hello\n", engine: "node" })
  await expect(run(project, [...custody, "--engine", "supervisor"])).rejects.toThrow(/supervisor engine cannot run/)
})
