// Finds the helper's binary in the package that this code was loaded from.
import { chmodSync, copyFileSync, existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { basename, dirname, join } from "node:path"
import { fileURLToPath } from "node:url"
import { attempt } from "../common/attempt.ts"
import { which } from "./locate.ts"

/** Where the helper for Linux or Windows lies, from the root of the package. */
export const binaryPathFor = (os: NodeJS.Platform, arch: string): string =>
  `dist/supervisor/custody-supervisor-${arch}${os === "win32" ? ".exe" : ""}`

/** Where the helper for this machine lies. */
export const binaryPath: string = binaryPathFor(process.platform, process.arch)

const isOurPackage = (folder: string): boolean =>
  /^effect-custody(-platform)?$/.test(
    attempt(() => JSON.parse(readFileSync(join(folder, "package.json"), "utf8")).name),
  )

/** Only our own package is trusted: a `dist` folder further up may be anybody's. */
export const findBinary = (folder: string = dirname(fileURLToPath(import.meta.url))): string | undefined => {
  if (isOurPackage(folder)) return [join(folder, binaryPath)].find((file) => existsSync(file))
  return dirname(folder) === folder ? undefined : findBinary(dirname(folder))
}

/**
 * Calls `start` with a file that may be executed. Some package managers drop that permission, and the package may not
 * be ours to change, so it is then a private copy, which lasts for the call.
 */
export const withExecutable = <A>(binary: string, start: (file: string) => A): A => {
  if (which(binary, "/", undefined) !== undefined) return start(binary)
  const folder = mkdtempSync(join(tmpdir(), "custody-"))
  try {
    const copy = join(folder, basename(binary))
    copyFileSync(binary, copy)
    chmodSync(copy, 0o700)
    return start(copy)
  } finally {
    rmSync(folder, { recursive: true, force: true })
  }
}
