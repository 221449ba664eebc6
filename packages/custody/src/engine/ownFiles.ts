// Where this code's own files are and how its packages load, which a bundler or an archive may have changed.
import { createRequire } from "node:module"
import { fileURLToPath } from "node:url"

/** The file that this code was loaded from. A CommonJS bundle has no `import.meta`. */
export const ownFile = (): string => {
  if (import.meta.url) return fileURLToPath(import.meta.url)
  return typeof __filename === "string" ? __filename : process.execPath
}

/** A `require` that bundlers leave alone, for native modules. */
export const ownRequire = (): NodeJS.Require => createRequire(ownFile())

/** Electron reads inside an asar archive, but the system cannot run a program there. Its packagers put those beside it. */
export const unpacked = (file: string): string => file.replace(/\.asar(?=[\\/])/, ".asar.unpacked")

/** Some runtimes offer the exports of a CommonJS package only as its default. */
export const exportsOf = <A extends object>(module: A & { readonly default?: A }): A => module.default ?? module
