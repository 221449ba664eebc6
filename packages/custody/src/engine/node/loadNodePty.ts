// Loads node-pty's native module, where that is safe.
import { existsSync, readFileSync } from "node:fs"
import { dirname, join, resolve } from "node:path"
import { Effect } from "effect"
import { attempt } from "../../model/attempt.ts"
import { readProc } from "../procfs.ts"
import { Unavailable } from "../../model/errors.ts"
import { ownRequire, unpacked } from "../ownFiles.ts"
import type { NodePty } from "./nodePty.ts"

const isMusl = (): boolean =>
  process.platform === "linux" && /\/ld-musl-/.test(attempt(() => readProc("self/maps")) ?? "")

/** Whether the file that node-pty would load was linked against glibc. Under musl that one loads, and later crashes. */
const needsGlibc = (root: string): boolean => {
  const file = ["build/Release", "build/Debug", `prebuilds/linux-${process.arch}`]
    .map((folder) => join(root, folder, "pty.node"))
    .find((one) => existsSync(one))
  return file !== undefined && readFileSync(file).includes("libc.so.6\0")
}

let loaded: NodePty | undefined

const load = (): NodePty => {
  const require = ownRequire()
  const loader = require.resolve("node-pty/lib/utils.js")
  if (isMusl() && needsGlibc(join(loader, "../..")))
    throw new Error("it is built for glibc and this system has musl, so it must be built from source")
  const { dir, module }: { dir: string; module: NodePty["binding"] } = require(loader).loadNativeModule("pty")
  return { binding: module, helper: unpacked(resolve(dirname(loader), dir, "spawn-helper")) }
}

const tryLoad = Effect.try({
  try: () => (loaded ??= load()),
  catch: (error) =>
    new Unavailable({
      reason: "Pty",
      message:
        `Cannot open a terminal: the optional package node-pty did not load (${String(error).split("\n")[0]}). ` +
        "Reinstall with optional dependencies, and a C++ compiler if it has no build for this system, or use pipes.",
    }),
})

const underDeno = (): Unavailable =>
  new Unavailable({
    reason: "Pty",
    message:
      "Cannot open a terminal: under Deno the node engine would lose output. Use the supervisor engine, on Linux, or pipes.",
  })

export const loadNodePty: Effect.Effect<NodePty, Unavailable> = Effect.suspend(() =>
  process.versions.deno === undefined ? tryLoad : Effect.fail(underDeno()),
)
