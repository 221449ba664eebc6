// The helpers that a package can hold, and their files in dist/supervisor.
import { copyFileSync, existsSync, mkdirSync, readdirSync, renameSync, readFileSync, rmSync, statSync } from "node:fs"
import { dirname, join } from "node:path"
import { deflateRawSync } from "node:zlib"
import { binaryPathFor } from "../custody/src/engine/binary.ts"
import { compile } from "./compile.ts"

export interface Helper {
  readonly os: "linux" | "win32"
  readonly arch: string
}

/** Those that a published package holds. */
export const published: ReadonlyArray<Helper> = [
  { os: "linux", arch: "x64" },
  { os: "linux", arch: "arm64" },
  { os: "win32", arch: "x64" },
]

/** The one that this machine's own compiler can build. */
export const native: ReadonlyArray<Helper> = process.platform === "linux" ? [{ os: "linux", arch: process.arch }] : []

export const nameOf = ({ os, arch }: Helper): string => `${os === "linux" ? "Linux" : "Windows"} ${arch}`

const fileOf = ({ os, arch }: Helper): string => join(import.meta.dirname, "../..", binaryPathFor(os, arch))

const noticeOf = (helper: Helper): string => `${fileOf(helper)}.LICENSE`

/** Its C files and headers. */
export const sourcesOf = ({ os }: Helper): ReadonlyArray<string> => {
  const folder = join(import.meta.dirname, os === "linux" ? "src" : "windows")
  return existsSync(folder) ? readdirSync(folder).map((name) => join(folder, name)) : []
}

/** Whether it has been built since its source last changed. */
export const isCurrent = (helper: Helper): boolean => {
  const built = statSync(fileOf(helper), { throwIfNoEntry: false })?.mtimeMs
  return built !== undefined && sourcesOf(helper).every((file) => statSync(file).mtimeMs <= built)
}

export const remove = (helper: Helper): void => {
  for (const file of [fileOf(helper), noticeOf(helper)]) rmSync(file, { force: true })
}

/** The helpers that are built, each by its path in the package, deflated and in base64. */
export const embeddable = (): Record<string, string> =>
  Object.fromEntries(
    [...published, ...native]
      .filter(isCurrent)
      .map((helper) => [
        binaryPathFor(helper.os, helper.arch),
        deflateRawSync(readFileSync(fileOf(helper)), { level: 9 }).toString("base64"),
      ]),
  )

const flags = {
  linux: ["-O2", "-static", "-s", "-fstack-protector-strong", "-Wl,--gc-sections"],
  win32: ["-O2", "-s", "-municode"],
}

/**
 * Builds a helper, and gives why that failed, if it did. The binary holds its C library, so that library's licence is
 * put beside it.
 */
export const build = (helper: Helper, compiler: ReadonlyArray<string>, licence: string): string | undefined => {
  const target = fileOf(helper)
  mkdirSync(dirname(target), { recursive: true })
  // Renamed into place, since the old one may be running.
  const draft = `${target}.${process.pid}`
  const sources = sourcesOf(helper).filter((file) => file.endsWith(".c"))
  const failure = compile(compiler, [...flags[helper.os], ...sources, "-o", draft])
  if (failure !== undefined) return failure
  renameSync(draft, target)
  if (existsSync(licence)) copyFileSync(licence, noticeOf(helper))
  else rmSync(noticeOf(helper), { force: true })
  return undefined
}
