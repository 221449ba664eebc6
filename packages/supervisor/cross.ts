// Cross-compiles every helper of a published package with zig, which is `$ZIG` or else on the PATH.
import { spawnSync } from "node:child_process"
import { join } from "node:path"
import { build, type Helper, nameOf, published, sourcesOf } from "./helpers.ts"

const zig = process.env.ZIG || "zig"

const fail = (message: string): never => {
  console.error(message)
  return process.exit(1)
}

const library =
  /lib_dir"?\s*[=:]\s*"([^"]+)"/.exec(spawnSync(zig, ["env"], { encoding: "utf8" }).stdout ?? "")?.[1] ??
  fail(`Cannot run "${zig}". Install zig 0.15, and put it on the PATH or name it in ZIG.`)

const targetOf = ({ os, arch }: Helper): string =>
  `${arch === "x64" ? "x86_64" : "aarch64"}-${os === "linux" ? "linux-musl" : "windows-gnu"}`

for (const helper of published.filter((helper) => sourcesOf(helper).length > 0)) {
  const licence = join(library, "libc", helper.os === "linux" ? "musl/COPYRIGHT" : "mingw/COPYING")
  const failure = build(helper, [zig, "cc", "-target", targetOf(helper), "-mcpu=baseline"], licence)
  if (failure !== undefined) fail(`The helper for ${nameOf(helper)} was not built.\n${failure}`)
  console.error(`Built the helper for ${nameOf(helper)}.`)
}
