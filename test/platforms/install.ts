// Vitest's global set-up: packs the package and installs it in a project outside the checkout, beside two small apps.
import { copyFileSync, rmSync } from "node:fs"
import { join } from "node:path"
import { devDependency, install, newProject, run } from "../release/consumer.ts"
import { root } from "../support/machine.ts"

export default async ({ provide }) => {
  const project = newProject()
  const packed = await run(root, ["npm", "pack", "--ignore-scripts", "--loglevel=error", "--pack-destination", project])
  await install(project, ["--ignore-scripts", `./${packed.trim().split("\n").at(-1)}`, devDependency("effect")])
  for (const name of ["app", "orphans"])
    copyFileSync(join(import.meta.dirname, `fixtures/${name}.ts`), join(project, `${name}.js`))
  provide("project", project)
  return () => rmSync(project, { recursive: true, force: true })
}
