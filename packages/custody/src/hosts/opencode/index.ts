// The OpenCode V2 plugin.
import { resolve } from "node:path"
import { Context, Effect, Layer } from "../../effect.ts"
import type { LayerOptions } from "../../model/options.ts"
import { releaseSharedDaemons } from "../../model/sharedDaemons.ts"
import { TerminalManager } from "../../TerminalManager.ts"
import { Hosted, hostedLayer } from "../../agent/hosting.ts"
import { makeAgent } from "../../agent/Agent.ts"
import type { WakeSession } from "../../agent/host.ts"
import type { OpenCode, Plugin } from "./host.ts"
import { decodeOptions, type PluginOptions } from "./options.ts"
import { serveRpc } from "./serveRpc.ts"
import { endDeleted, followDeletions } from "./sessions.ts"
import { registerTools } from "./tools.ts"

const layerOptions = (options: PluginOptions, directory: string): LayerOptions => ({
  engine: options.engine,
  grace: options.graceMs,
  maxMemory: options.maxMemory,
  leftovers: options.releaseSharedDaemons ? releaseSharedDaemons(options.leftovers) : options.leftovers,
  unattended: options.unattended ? undefined : false,
  logDir: options.logDir && resolve(directory, options.logDir),
  // The tools show only `text`, so next to nothing is kept of the exact streams.
  limits: { textBytes: options.outputBytes, streamBytes: 256, terminals: options.maxTerminals },
})

const load = Effect.fnUntraced(function* (host: OpenCode) {
  const options = yield* decodeOptions(host.options)
  // A workspace's commands run elsewhere, perhaps for safety, and these would run here.
  if (host.location.workspaceID !== undefined) return

  const { directory } = host.location
  // The claim names only the directory, since each terminal is reached only by the session that owns it.
  const hosting = { ...options, name: "opencode", claim: [directory], hint: String(process.pid) }
  const services = yield* Layer.build(hostedLayer(layerOptions(options, directory), hosting))
  const { keepForMs, show } = Context.get(services, Hosted)
  yield* show
  const wake: WakeSession = ({ session, ...message }) => host.session.synthetic({ sessionID: session, ...message })
  // Unloading undoes these from the last to the first, and then closes the services, which stops every job that is not
  // kept.
  const agent = yield* Effect.provide(makeAgent({ ...options, keepForMs, asks: true }, wake), services)
  yield* Effect.forkScoped(followDeletions(host, agent), { startImmediately: true })
  const terminals = Context.get(services, TerminalManager)
  yield* Effect.forkScoped(endDeleted(host, agent, new Set(terminals.snapshot().flatMap(({ owner }) => owner ?? []))))
  yield* serveRpc(host, { terminals, controls: agent.controls })
  yield* registerTools(host, options, agent)
})

/** The plugin, for the `plugins` list in `opencode.json`. */
const plugin: Plugin = { id: "effect-custody", effect: (host) => Effect.orDie(load(host)) }

export default plugin
