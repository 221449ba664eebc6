// Three ways in which a tree at the far end loses its owner. Each starts the tree, and gives its pids and an `end`.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { join } from "node:path"
import { type Duration, Effect, Fiber, Layer } from "effect"
import * as Remote from "effect-custody/remote"
import { relayTo } from "./relay.ts"
import { serve, type Sshd } from "./sshd.ts"
import { runTree, type TreeOptions } from "./tree.ts"

/** The link stays open until the scope closes. */
const treeThrough = (remote: Remote.Options, options: TreeOptions) =>
  Effect.flatMap(Layer.build(Remote.layer(remote)), (services) => Effect.provideContext(runTree(options), services))

export const interruptedCaller = Effect.fnUntraced(function* ({ ssh }: Sshd, options: TreeOptions) {
  const { caller, pids } = yield* treeThrough({ command: ssh(serve) }, options)
  return { pids, end: Fiber.interrupt(caller) }
})

/** The client is not a job, because custody on this side would then end its `ssh` for it. */
export const killedClient = Effect.fnUntraced(function* ({ ssh }: Sshd, options: TreeOptions) {
  const args = [join(import.meta.dirname, "client.ts"), JSON.stringify({ command: ssh(serve), ...options })]
  const client = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "inherit"] })
  const end = Effect.sync(() => void client.kill("SIGKILL"))
  yield* Effect.addFinalizer(() => end)
  const [line] = yield* Effect.promise(() => once(client.stdout, "data"))
  return { pids: JSON.parse(String(line)) as ReadonlyArray<number>, end }
})

export const silentLink = Effect.fnUntraced(function* (
  sshd: Sshd,
  options: TreeOptions & { readonly linkTimeout: Duration.Input },
) {
  const { port, silence } = yield* relayTo(sshd.port)
  const tree = yield* treeThrough({ command: sshd.ssh(serve, { port }), linkTimeout: options.linkTimeout }, options)
  return { ...tree, end: Effect.sync(silence) }
})
