// The OpenCode V2 plugin.
import { Effect } from "../../effect.ts"
import type { OpenCode, Plugin } from "./host.ts"
import { keepJobs } from "./keeping.ts"
import { decodeOptions } from "./options.ts"
import { pluginID, projectOf } from "./Project.ts"
import { serveRpc } from "./serveRpc.ts"
import { endDeleted, followDeletions } from "./sessions.ts"
import { registerTools } from "./tools.ts"
import { addWrap } from "./wraps.ts"

const load = Effect.fnUntraced(function* (host: OpenCode) {
  const project = projectOf(host)
  project.hasHadPlugin = true
  const options = yield* decodeOptions(host.options)
  if (options.wrap.length > 0) yield* addWrap(host, (argv) => [...options.wrap, ...argv])
  // A workspace's commands run elsewhere, perhaps for safety, and these would run here.
  if (host.location.workspaceID !== undefined) return

  const jobs = yield* keepJobs(host, project, options)
  const { agent, terminals, table } = jobs
  yield* Effect.forkScoped(followDeletions(host, agent.endSession), { startImmediately: true })
  const owners = new Set(terminals.snapshot().flatMap(({ owner }) => owner ?? []))
  yield* Effect.forkScoped(endDeleted(host, agent.endSession, owners))
  yield* serveRpc(host, { terminals, controls: agent.controls, events: table.backend.call("allEvents") })
  yield* registerTools({ host, project, options, jobs })
})

/** If the load failed, the host would run its own `shell`. A user who has asked for a sandbox must not get that. */
const loadOrRefuse: Plugin["effect"] = (host) =>
  Effect.catch(load(host), (error) => {
    if (Object(host.options).wrap === undefined) return Effect.die(error)
    const fault = `effect-custody could not be loaded: ${error.message}`
    const refuse = (): never => {
      throw new Error(fault)
    }
    return Effect.andThen(Effect.logError(fault), addWrap(host, refuse, fault))
  })

/** The plugin, for the `plugins` list in `opencode.json`. */
const plugin: Plugin = { id: pluginID, effect: loadOrRefuse }

export default plugin
