// Builds `dist`: the libraries through tsc, then each package's own `build.ts`, if it has one.
import { execFileSync } from "node:child_process"
import { existsSync, globSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { importByModule } from "./bundle.ts"

const packages = join(import.meta.dirname, "..")

const node = (...args: ReadonlyArray<string>): void => {
  execFileSync(process.execPath, args, { stdio: ["ignore", 2, 2] })
}

// What a deleted source left behind would otherwise be shipped.
for (const name of ["core", "remote", "testing", "agent", "ai", "opencode", "pi", "cli"])
  rmSync(join(packages, "../dist", name), { recursive: true, force: true })

node(join(packages, "../node_modules/typescript/bin/tsc"), "-p", join(packages, "tools/tsconfig.build.json"))

// Effect's index loads all of its modules, which would take longer than all the rest of a program's start.
for (const file of globSync(join(packages, "../dist/{core,remote,testing}/**/*.js")))
  writeFileSync(file, importByModule(readFileSync(file, "utf8")))

// The CLI goes last: its bundle's age is how the set-up script tells that a whole build has run.
for (const name of ["core", "supervisor", "pi", "platform", "cli"]) {
  const script = join(packages, name, "build.ts")
  if (existsSync(script)) node(script)
}
