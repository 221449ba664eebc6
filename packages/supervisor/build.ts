// Builds this machine's helper into dist/supervisor. Failing to is no error: the `node` engine needs no helper.
import { build, type Helper, isCurrent, nameOf, native, published, remove } from "./helpers.ts"

// musl comes first because its binary is a tenth of the size, and forks faster.
const compilers = process.env.CC ? [process.env.CC] : ["musl-gcc", "cc", "gcc", "clang"]

/** Where Debian keeps the licence of the C library that a compiler links. */
const licenceFor = (compiler: string): string =>
  `/usr/share/doc/${compiler.includes("musl") ? "musl" : "libc6"}/copyright`

const buildNative = (helper: Helper): void => {
  const failures: Array<string> = []
  for (const compiler of compilers) {
    const failure = build(helper, [compiler], licenceFor(compiler))
    if (failure === undefined) return
    failures.push(failure)
  }
  console.error(`The supervisor was not built, so the node engine will be used.\n${failures.join("\n")}`)
}

const report = (helpers: ReadonlyArray<Helper>): void => {
  const list = (some: ReadonlyArray<Helper>): string => [...new Set(some.map(nameOf))].join(", ") || "no system"
  console.error(`This package holds helpers for ${list(helpers.filter(isCurrent))}.`)
  const missing = published.filter((helper) => !isCurrent(helper))
  if (missing.length > 0) console.error(`It has none for ${list(missing)}: "npm run build:helpers" builds them all.`)
}

const helpers = [...published, ...native]

for (const helper of native) if (process.env.CC || !isCurrent(helper)) buildNative(helper)
// What cross.ts has built is kept until its source changes. After that it might speak another protocol than the host.
for (const helper of helpers) if (!isCurrent(helper)) remove(helper)
if (["pack", "publish"].includes(process.env.npm_command ?? "")) report(helpers)
