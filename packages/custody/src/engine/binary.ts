// Finds the helper for this machine: the file in our package, or else the copy that a bundle has taken along.
import { hash } from "node:crypto"
import { existsSync, mkdirSync, mkdtempSync, openSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs"
import { homedir, tmpdir } from "node:os"
import { basename, dirname, join, sep } from "node:path"
import { inflateRawSync } from "node:zlib"
import { attempt } from "../model/attempt.ts"
import { isOpenAs } from "./files/openFile.ts"
import { which } from "./locate.ts"
import { ownFile, unpacked } from "./ownFiles.ts"

/** The build defines this, because an app's bundler takes along code and no other file. */
declare const EMBEDDED_HELPERS: Readonly<Record<string, string>> | undefined

/** Each helper by its path in the package, deflated and in base64. */
const embedded = typeof EMBEDDED_HELPERS === "undefined" ? {} : EMBEDDED_HELPERS

/** Where the helper for Linux or Windows lies, from the root of the package. */
export const binaryPathFor = (os: NodeJS.Platform, arch: string): string =>
  `dist/supervisor/custody-supervisor-${arch}${os === "win32" ? ".exe" : ""}`

/** Where the helper for this machine lies. */
export const binaryPath: string = binaryPathFor(process.platform, process.arch)

/** Stands for the embedded helper on Linux, where it is a file only while it starts. Error messages show this. */
const inBundle = "(the bundled copy, run from the temporary folder)"

const embeddedBytes = (): Buffer => inflateRawSync(Buffer.from(embedded[binaryPath] ?? "", "base64"))

const isOurPackage = (folder: string): boolean =>
  /^effect-custody(-platform)?$/.test(
    attempt(() => JSON.parse(readFileSync(join(folder, "package.json"), "utf8")).name),
  )

/** Only the package that this code is part of is trusted: a folder above an app's bundle may be anybody's. */
const holdsThisCode = (folder: string): boolean =>
  ["dist", "packages/custody/src"].some((part) => ownFile().startsWith(join(folder, part, sep)))

const inPackage = (folder: string): string | undefined => {
  if (holdsThisCode(folder) && isOurPackage(folder))
    return [unpacked(join(folder, binaryPath))].find((file) => existsSync(file))
  return dirname(folder) === folder ? undefined : inPackage(dirname(folder))
}

/** Windows cannot delete a program that is running, so there each version is kept once, in the user's own folder. */
const keptCopy = (): string => {
  const bytes = embeddedBytes()
  const version = hash("sha256", bytes).slice(0, 16)
  const file = join(process.env.LOCALAPPDATA || homedir(), "effect-custody", version, basename(binaryPath))
  if (attempt(() => readFileSync(file).equals(bytes))) return file
  const draft = `${file}.${process.pid}`
  // If this fails, another host has written the file meanwhile, or else the start reports that the helper is missing.
  attempt(() => {
    mkdirSync(dirname(file), { recursive: true })
    writeFileSync(draft, bytes)
    renameSync(draft, file)
  })
  attempt(() => rmSync(draft, { force: true }))
  return file
}

let held: { readonly file: string; readonly fd: number } | undefined

/** Names the helper, if there is one. On Windows that is a file to run. On Linux it is for `withExecutable`. */
export const findBinary = (): string | undefined => {
  const file = held?.file ?? inPackage(dirname(ownFile()))
  if (file !== undefined || embedded[binaryPath] === undefined) return file
  return process.platform === "win32" ? keptCopy() : inBundle
}

/** Keeps the helper open for good. Linux can then run it even after the package has been deleted or upgraded. */
export const holdBinary = (): void => {
  const file = process.platform === "linux" ? findBinary() : undefined
  if (file !== undefined) held ??= attempt(() => ({ file, fd: openSync(file, "r") }))
}

/**
 * Calls `start` with a file that may be executed. A bundle has no such file, some package managers drop the permission,
 * and the package may not be ours to change. The file is then a private copy, which lasts for the call.
 */
export const withExecutable = <A>(name: string, start: (file: string) => A): A => {
  // A held helper is run by its path for as long as that is right, because `ps` shows it.
  const binary = name === held?.file && !isOpenAs(name, held.fd) ? `/proc/self/fd/${held.fd}` : name
  if (binary !== inBundle && which(binary, "/", undefined) !== undefined) return start(binary)
  const folder = mkdtempSync(join(tmpdir(), "custody-"))
  try {
    const copy = join(folder, basename(binaryPath))
    writeFileSync(copy, binary === inBundle ? embeddedBytes() : readFileSync(binary), { mode: 0o700 })
    return start(copy)
  } finally {
    rmSync(folder, { recursive: true, force: true })
  }
}
