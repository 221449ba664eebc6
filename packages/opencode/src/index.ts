// The OpenCode V2 plugin.
import { resolve } from "node:path"
import { Context, Effect, Layer } from "effect"
import { layer, type LayerOptions, PtyCapture, releaseSharedDaemons, Shell, TerminalManager } from "effect-custody"
import { makeCalls } from "./Calls.ts"
import type { Custody } from "./Custody.ts"
import type { Host, Plugin } from "./host.ts"
import { ReadCursors } from "./ReadCursors.ts"
import { decodeOptions, type Options } from "./options.ts"
import { serveRpc } from "./serveRpc.ts"
import { announceEndings, followDeletions, forgetCursors, sayFarewell } from "./sessions.ts"
import { registerTools } from "./tools/index.ts"

const layerOptions = (options: Options, directory: string): LayerOptions => ({
  engine: options.engine,
  grace: options.graceMs,
  leftovers: options.releaseSharedDaemons ? releaseSharedDaemons(options.leftovers) : options.leftovers,
  unattended: options.unattended ? undefined : false,
  logDir: options.logDir && resolve(directory, options.logDir),
  // The tools show only `text`, so next to nothing is kept of the exact streams.
  limits: { textBytes: options.outputBytes, streamBytes: 256, terminals: options.maxTerminals },
})

const load = Effect.fnUntraced(function* (host: Host) {
  const options = yield* decodeOptions(host.options)
  // A workspace's commands run elsewhere, perhaps for safety, and these would run here.
  if (host.location.workspaceID !== undefined) return

  const services = yield* Layer.build(layer(layerOptions(options, host.location.directory)))
  const custody: Custody = {
    host,
    options,
    shell: Context.get(services, Shell),
    terminals: Context.get(services, TerminalManager),
    approving: (paths) => Effect.provide(PtyCapture.approving(paths), services),
    cursors: new ReadCursors(),
  }
  // Unloading undoes these from the last to the first, and then closes the services, which stops every job.
  yield* Effect.addFinalizer(() => sayFarewell(custody))
  const calls = yield* makeCalls
  yield* Effect.forkScoped(announceEndings(custody, calls), { startImmediately: true })
  yield* Effect.forkScoped(followDeletions(custody), { startImmediately: true })
  yield* Effect.forkScoped(forgetCursors(custody), { startImmediately: true })
  yield* serveRpc(custody)
  yield* registerTools(custody, calls)
})

/** The plugin, for the `plugins` list in `opencode.json`. */
const plugin: Plugin = { id: "effect-custody", effect: (host) => Effect.orDie(load(host)) }

export default plugin
