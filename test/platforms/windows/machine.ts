// The kit, as a suite sees it on Windows. Loading this puts the kit's programs first on the PATH.
import { cpSync, existsSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { it } from "@effect/vitest"
import { Effect } from "effect"
import { processes } from "../../support/processes.ts"
import { servicesOn, withServices } from "../../support/services.ts"

/** Suites are bundled into the kit's `dist`. */
export const kit = join(import.meta.dirname, "..")

export const system = join(process.env.SystemRoot, "System32")

export const isWine = existsSync(join(system, "wineboot.exe"))

process.env.PATH = [join(kit, "bin"), join(kit, "msys/usr/bin"), system].join(";")

/** The arguments for `fixtures/act.c`. Text is split at spaces, and each value is one argument. */
export const act = (pieces, ...values) => [
  "act",
  ...pieces.flatMap((piece, index) => [
    ...piece.split(" ").filter(Boolean),
    ...values.slice(index, index + 1).map(String),
  ]),
]

/** The living processes whose command line begins with the text. */
export const running = (text) => processes().flatMap(({ pid, line }) => (line.startsWith(text) ? [pid] : []))

/** Declares a test of the services on an engine. It ends with a leak check. */
export const testOn = (engine) => (name, body) => it.live(name, () => withServices(servicesOn({ engine }), body))

/** Sets variables of the host until the scope closes. */
export const withHostEnv = (variables) =>
  Effect.acquireRelease(
    Effect.sync(() => {
      const before = Object.keys(variables).map((name) => [name, process.env[name]])
      Object.assign(process.env, variables)
      return before
    }),
    (before) =>
      Effect.sync(() =>
        before.forEach(([name, value]) =>
          value === undefined ? delete process.env[name] : (process.env[name] = value),
        ),
      ),
  )

/** Copies one of the kit's programs to a path, making its folder. */
export const place = (program, path) => cpSync(join(kit, program), path)

/** A batch file that passes its arguments on as the shims of npm do. */
export const shim = (path, program = join(kit, "bin/args.exe")) =>
  writeFileSync(path, `@ECHO off\r\n"${program}" %*\r\n`)

/** What `args` has printed. */
export const printed = (stdout) =>
  stdout
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line))
