// A real disk of 64 KiB, in a mount namespace of the test's own.
import { execFileSync } from "node:child_process"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { sandboxObstacle } from "../../packages/tools/soak/sandbox.ts"
import { engines } from "../support/engines.ts"
import { lacking, need, root, scratch } from "../support/machine.ts"

const host = `
  import { Effect } from "effect"
  import { layer, Shell } from "effect-custody"
  const [engine, disk] = process.argv.slice(1)
  const writes = [[1000, "fits"], [1000, "/dev/full"], [64000, "late", "exec > >(sleep .3; cat);"], [100000, "too-much"]]
  const run = ([bytes, file, before = ""]) =>
    Shell.use((shell) => shell.run(before + "head -c " + bytes + " /dev/zero; true", { cwd: disk, stdout: { file }, log: false }))
  const results = await Effect.runPromise(Effect.provide(Effect.forEach(writes, run), layer({ engine })))
  console.log(results.map(({ exitCode, error }) => exitCode ?? error.reason).join())`

for (const { name } of engines) {
  it.live(`a full disk is no success, though the command ignores it (${name})`, (context) => {
    if (process.platform !== "linux") context.skip("it needs Linux's namespaces")
    need(context, "unshare")
    const obstacle = sandboxObstacle()
    if (obstacle !== undefined) lacking(context, `this user cannot have namespaces: ${obstacle}`)
    return Effect.map(scratch, (disk) => {
      const mounted = ["sh", "-c", 'mount -t tmpfs -o size=64k none "$0" && exec "$@"', disk]
      const args = ["-Urm", ...mounted, process.execPath, "--input-type=module", "-e", host, name, disk]
      expect(execFileSync("unshare", args, { cwd: root, encoding: "utf8", timeout: 50_000 })).toBe(
        "0,DiskFull,DiskFull,DiskFull\n",
      )
    })
  })
}
