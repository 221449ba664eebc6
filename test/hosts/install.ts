// Packs the built package and installs the tarball, as the host would: no scripts, and no Effect but the host's own.
import { execFileSync } from "node:child_process"
import { cpSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { devDependency } from "../release/consumer.ts"
import { root } from "../support/machine.ts"

/** Gives a folder with the package in its `node_modules`, and beside that the plugins in `fixtures` and `examples`. */
const install = () => {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "custody-host-install-")))
  const npm = (cwd, ...args) => execFileSync("npm", [...args, "--ignore-scripts", "--loglevel=error"], { cwd })
  const tarball = npm(root, "pack", "--pack-destination", folder).toString().trim().split("\n").at(-1)
  writeFileSync(join(folder, "package.json"), "{}")
  npm(folder, "install", `./${tarball}`, "--legacy-peer-deps", "--prefer-offline", "--no-audit", "--no-fund")
  cpSync(join(import.meta.dirname, "fixtures"), join(folder, "fixtures"), { recursive: true })
  // The examples have a second copy of the package, as a plugin that depends on it does.
  cpSync(join(folder, "node_modules/effect-custody"), join(folder, "examples/node_modules/effect-custody"), {
    recursive: true,
  })
  for (const name of ["sandbox-plugin", "server-plugin"])
    cpSync(join(root, "docs/examples", name), join(folder, "examples", name), { recursive: true })

  // An Effect app has an Effect of its own, and a model's provider.
  const app = mkdtempSync(`${folder}-app-`)
  writeFileSync(join(app, "package.json"), '{ "type": "module" }')
  npm(
    app,
    "install",
    join(folder, tarball),
    devDependency("effect"),
    devDependency("@effect/ai-openai-compat"),
    "--prefer-offline",
    "--no-audit",
    "--no-fund",
  )
  cpSync(join(root, "docs/examples/agent.ts"), join(app, "agent.ts"))
  cpSync(join(import.meta.dirname, "fixtures/chat.ts"), join(app, "chat.ts"))
  return { installed: folder, app }
}

/** Vitest's global set-up. */
export default ({ provide }) => {
  const folders = Object.entries(install())
  for (const [name, folder] of folders) provide(name, folder)
  return () => folders.forEach(([, folder]) => rmSync(folder, { recursive: true, force: true }))
}
