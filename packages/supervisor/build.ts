// Builds the static helper into dist/supervisor. Failing to is no error: the `node` engine needs no helper.
import { copyFileSync, existsSync, mkdirSync, renameSync, rmSync } from "node:fs"
import { dirname, join } from "node:path"
import { binaryPath } from "#internal"
import { compile, sources } from "./compile.ts"

// musl comes first because its binary is a tenth of the size, and forks faster.
const compilers = process.env.CC ? [process.env.CC] : ["musl-gcc", "cc", "gcc", "clang"]
const flags = ["-O2", "-static", "-s", "-fstack-protector-strong", "-Wl,--gc-sections"]

/** The binary holds its C library, so that library's licence goes with it, where the system keeps it as Debian does. */
const addNotice = (library: string, folder: string): void => {
  const [source, notice] = [`/usr/share/doc/${library}/copyright`, join(folder, "LIBC-LICENSE")]
  if (existsSync(source)) copyFileSync(source, notice)
  else rmSync(notice, { force: true })
}

const build = (target: string): void => {
  mkdirSync(dirname(target), { recursive: true })
  // Renamed into place, since the old one may be running.
  const draft = `${target}.${process.pid}`
  const failures: Array<string> = []
  for (const compiler of compilers) {
    const failure = compile(compiler, [...flags, ...sources, "-o", draft])
    if (failure === undefined) {
      renameSync(draft, target)
      return addNotice(compiler.includes("musl") ? "musl" : "libc6", dirname(target))
    }
    failures.push(failure)
  }
  console.error(`The supervisor was not built, so the node engine will be used.\n${failures.join("\n")}`)
}

if (process.platform === "linux") build(join(import.meta.dirname, "../..", binaryPath))
