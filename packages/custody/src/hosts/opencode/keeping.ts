// The plugin's jobs and its agent, which outlive a reload of the plugin. So do running calls, waits and requests.
import { Context, Effect, Exit, Layer, Scope, Stream } from "../../effect.ts"
import { makeAgent } from "../../agent/Agent.ts"
import { labelOf, messageAbout } from "../../agent/describe.ts"
import type { WakeSession } from "../../agent/host.ts"
import type { PromptRequest } from "../../agent/UserControls.ts"
import type { Defaults } from "../../command/planFor.ts"
import { Jobs, jobTable } from "../../Jobs.ts"
import { servicesOn } from "../../layer.ts"
import type { InvalidOptions, Unavailable } from "../../model/errors.ts"
import { releaseSharedDaemons } from "../../model/sharedDaemons.ts"
import { Secrets } from "../../output/redact/Secrets.ts"
import { TerminalManager } from "../../TerminalManager.ts"
import type { OpenCode } from "./host.ts"
import { openLostNotices } from "./lostNotices.ts"
import type { PluginOptions } from "./options.ts"
import type { KeptJobs, PluginLoad, Project } from "./Project.ts"
import { isSession } from "./sessions.ts"
import { holdTable, keyOf } from "./table.ts"

/** How long the jobs wait for the plugin to come back. */
const reloadTime = "10 seconds"

const toolDefaults = (options: PluginOptions): Defaults => ({
  options: {
    grace: options.graceMs,
    maxMemory: options.maxMemory,
    leftovers: options.releaseSharedDaemons ? releaseSharedDaemons(options.leftovers) : options.leftovers,
    unattended: options.unattended ? undefined : false,
    // The tools show only `text`, so next to nothing is kept of the exact streams.
    maxBuffer: 256,
  },
  secrets: Secrets.none,
  keepsLogs: options.logDir !== undefined,
})

/** The model has ended its turn to wait for the user's answer, which can no longer come. */
const tellWithdrawn = (wake: WakeSession, { job, session }: PromptRequest): Effect.Effect<void> =>
  Effect.flatMap(job.info, (info) => {
    const description = `The request in terminal ${labelOf(info)} was withdrawn, because the plugin was unloaded.`
    return Effect.ignore(wake({ session, text: messageAbout(info, description), description, resume: true }))
  })

const open = Effect.fnUntraced(function* (
  project: Project,
  first: PluginLoad,
  scope: Scope.Closeable,
): Effect.fn.Return<KeptJobs, InvalidOptions | Unavailable, Scope.Scope> {
  const table = yield* holdTable(first.host, project, first.options, ({ key }) => key === keyOf(first.options))
  const { backend, hosted } = table
  yield* Effect.addFinalizer(() => table.close)
  yield* hosted.show
  const current = { load: first }
  const internals = {
    backend,
    get defaults(): Defaults {
      return toolDefaults(current.load.options)
    },
  }
  const services = yield* Layer.build(servicesOn(Layer.succeed(Jobs, jobTable(internals))))
  const terminals = Context.get(services, TerminalManager)

  const store = yield* openLostNotices(first.host, terminals.snapshot())
  const awaited = Effect.suspend(() =>
    Effect.map(agent.awaited, (all) => all.filter(({ session }) => isSession(session))),
  )
  // The agent has told the sessions by now of the running terminals that end with it.
  yield* Effect.addFinalizer(() =>
    store(Effect.map(awaited, (all) => all.filter(({ info }) => hosted.keepForMs > 0 || info.status !== "running"))),
  )
  const send: WakeSession = ({ session, ...message }) =>
    isSession(session) ? current.load.host.session.synthetic({ sessionID: session, ...message }) : Effect.void
  const settings = { outputBytes: first.options.outputBytes, keepForMs: hosted.keepForMs, asks: true }
  const agent: KeptJobs["agent"] = yield* Effect.provide(
    makeAgent(settings, (message) => Effect.ensuring(send(message), store(awaited))),
    services,
  )
  yield* Effect.forkScoped(Stream.runForEach(terminals.events, () => store(awaited)))

  return Object.assign(current, {
    loads: new Set<PluginLoad>(),
    table,
    terminals,
    agent,
    call: (tool, input) => Effect.tap(agent.call(tool, input), store(awaited)),
    close: Effect.fnUntraced(function* (isExiting: boolean) {
      const requests = isExiting ? [] : yield* agent.controls.requests
      yield* Scope.close(scope, Exit.void)
      yield* Effect.forEach(requests, (request) => tellWithdrawn(send, request))
    }),
  } satisfies Omit<KeptJobs, "load">)
})

const close = (project: Project, isExiting: boolean): Effect.Effect<void> =>
  Effect.suspend(() => {
    const { kept } = project
    delete project.kept
    return kept?.close(isExiting) ?? Effect.void
  })

/**
 * The host unloads a plugin in the same way to reload it and to exit, so only the signal tells which. If the host has
 * no listener for a signal, ours would keep that from ending it.
 */
const watchForExit: Effect.Effect<() => boolean, never, Scope.Scope> = Effect.gen(function* () {
  let isExiting = false
  const listener = (): void => void (isExiting = true)
  for (const signal of ["SIGTERM", "SIGINT"] as const) {
    if (process.listenerCount(signal) > 0) process.prependListener(signal, listener)
    yield* Effect.addFinalizer(() => Effect.sync(() => process.off(signal, listener)))
  }
  return () => isExiting
})

/** Gives the jobs of the plugin's last load, if these options can apply to them, and otherwise closes those. */
export const keepJobs = Effect.fnUntraced(function* (
  host: OpenCode,
  project: Project,
  options: PluginOptions,
): Effect.fn.Return<KeptJobs, InvalidOptions | Unavailable, Scope.Scope> {
  const load = { host, options }
  const kept = yield* Effect.gen(function* () {
    if (project.kept?.table.key !== keyOf(options)) yield* close(project, false)
    if (project.kept !== undefined) return Object.assign(project.kept, { load })
    const scope = Scope.makeUnsafe()
    const opening = Scope.provide(open(project, load, scope), scope)
    return (project.kept = yield* Effect.onError(opening, () => Scope.close(scope, Exit.void)))
  }).pipe(project.changingKept.withPermits(1))

  kept.loads.add(load)

  const isExiting = yield* watchForExit
  const closeUnlessBack = project.changingKept.withPermit(
    Effect.suspend(() => (project.kept?.load === load ? close(project, isExiting()) : Effect.void)),
  )
  yield* Effect.addFinalizer(() => {
    kept.loads.delete(load)
    kept.load = [...kept.loads].at(-1) ?? load
    return isExiting() ? closeUnlessBack : Effect.forkDetach(Effect.delay(closeUnlessBack, reloadTime))
  })
  return kept
}, Effect.uninterruptible)
