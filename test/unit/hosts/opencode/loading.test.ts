import { execFileSync } from "node:child_process"
import { expect, it } from "vitest"
import { root } from "../../../support/machine.ts"
import { ownRuntimeFolder } from "../../../support/transports.ts"

ownRuntimeFolder()

/** Loads the plugin in a host that does nothing, and prints whether that has loaded `effect/rpc`. */
const script = `
  import { registerHooks } from "node:module"
  let loadsRpc = false
  registerHooks({ resolve: (name, context, next) => ((loadsRpc ||= name.startsWith("effect/rpc")), next(name, context)) })
  const [{ Effect, Stream }, { default: plugin }] = [await import("effect"), await import("effect-custody/server")]
  const host = {
    options: JSON.parse(process.argv[1]),
    location: { directory: "/" },
    tool: { transform: () => Effect.void, hook: () => Effect.void },
    storage: { scan: () => Effect.succeed({ entries: [] }) },
    event: { subscribe: () => Stream.never },
    rpc: { register: () => Effect.succeed({ events: { emit: () => Effect.void } }) },
  }
  process.on("SIGTERM", () => {})
  await Effect.runPromise(Effect.scoped(Effect.tap(plugin.effect(host), Effect.sync(() => process.emit("SIGTERM")))))
  console.log(String(loadsRpc))`

it.for([
  [{}, "false"],
  [{ showJobs: true }, "true"],
])("with the options %j, loading effect/rpc is %s", ([options, loads]) => {
  const args = ["--input-type=module", "-e", script, JSON.stringify(options)]
  expect(execFileSync(process.execPath, args, { cwd: root, encoding: "utf8" }).trim()).toBe(loads)
})
