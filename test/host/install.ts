// Packs the built package and installs the tarball, as the host would: no scripts, and no Effect but the host's own.
import { execFileSync } from "node:child_process"
import { cpSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { root } from "../support/machine.ts"

/** Gives a folder with the package in its `node_modules`, and beside that the plugins in `fixtures`. */
const install = () => {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "custody-host-install-")))
  const npm = (cwd, ...args) => execFileSync("npm", [...args, "--ignore-scripts", "--loglevel=error"], { cwd })
  const tarball = npm(root, "pack", "--pack-destination", folder).toString().trim().split("\n").at(-1)
  writeFileSync(join(folder, "package.json"), "{}")
  npm(folder, "install", `./${tarball}`, "--legacy-peer-deps", "--prefer-offline", "--no-audit", "--no-fund")
  cpSync(join(import.meta.dirname, "fixtures"), join(folder, "fixtures"), { recursive: true })
  cpSync(join(root, "docs/examples/sandbox-plugin"), join(folder, "fixtures/sandbox"), { recursive: true })
  return folder
}

/** Vitest's global set-up. */
export default ({ provide }) => {
  const folder = install()
  provide("installed", folder)
  return () => rmSync(folder, { recursive: true, force: true })
}
