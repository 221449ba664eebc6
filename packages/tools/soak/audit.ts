// What must hold between rounds, when no job runs.
import { existsSync, readdirSync, statSync } from "node:fs"
import { join } from "node:path"
import { Effect, Stream, type Scope } from "effect"
import { Jobs, TerminalManager } from "effect-custody"
import { daemonMemory } from "./daemonMemory.ts"
import { descriptors, processes } from "./machine.ts"
import { ownMemory } from "./memory.ts"
import type { EngineName, Measurement } from "./Report.ts"
import { disk, temporaryFolder } from "./sandbox.ts"
import { logDir, totalLogBytes } from "./services.ts"

/** What an open engine keeps between jobs: one of each of these processes, each with at most one socket to the host. */
export const kept: Readonly<Record<EngineName, ReadonlyArray<string>>> = {
  node: ["custody-watchdog"],
  supervisor: ["custody-helper", "custody-keeper"],
  daemon: ["custody-daemon", "custody-helper", "custody-keeper"],
}

/** More than any of those needs when idle. */
const mostHelperDescriptors = 16

/** A child of the `node` engine gets /dev/null in the place of each terminal that the host has open. */
const isResource = (target: string): boolean => target !== "/dev/null"

/** The items that are left when each of `allowed` has excused one. */
const beyond = (items: ReadonlyArray<string>, allowed: ReadonlyArray<string>): ReadonlyArray<string> =>
  allowed.reduce((rest, one) => (rest.includes(one) ? rest.toSpliced(rest.indexOf(one), 1) : rest), items)

const ownDescriptors = (): ReadonlyArray<string> => descriptors(process.pid).map((one) => one.replace(/:\[\d+\]$/, ""))

/** Notes the host's descriptors as they are now. Gives a search for all that is there later, beyond these helpers. */
export const watchMachine = (): ((helpers: ReadonlyArray<string>) => ReadonlyArray<string>) => {
  // Node opens one spare /dev/null with its first socket, and keeps it.
  const before = [...ownDescriptors(), "/dev/null"]
  return (helpers) => {
    const all = processes()
    const names = all.map(({ name, zombie }) => (zombie ? `${name} (a zombie)` : name))
    const hoarders = all.filter(({ pid }) => descriptors(pid).filter(isResource).length > mostHelperDescriptors)
    const files = [...beyond(readdirSync(disk), ["logs", "run", "tmp", "victim"]), ...readdirSync(temporaryFolder)]
    return [
      ...beyond(names, helpers).map((name) => `a process is left: ${name}`),
      ...beyond(ownDescriptors(), [...before, ...helpers.map(() => "socket")]).map((one) => `${one} is left open`),
      ...hoarders.map(({ pid, name }) => `${name} holds ${descriptors(pid).join(", ")}`),
      ...beyond(readdirSync("/dev/pts"), ["ptmx"]).map((name) => `terminal ${name} is left open`),
      ...files.map((name) => `a file is left: ${name}`),
    ]
  }
}

/** Follows the events. Gives a search for jobs that have not ended exactly once. */
export const watchEndings: Effect.Effect<
  Effect.Effect<ReadonlyArray<string>>,
  never,
  Jobs | TerminalManager | Scope.Scope
> = Effect.gen(function* () {
  const [jobs, terminals] = [yield* Jobs, yield* TerminalManager]
  const started = new Set<string>()
  const repeated: Array<string> = []
  const follow = Stream.runForEach(terminals.events, ({ _tag, info }) =>
    Effect.sync(() => {
      if (_tag === "Started") started.add(info.id)
      if (_tag === "Ended" && !started.delete(info.id) && info.pid !== undefined) repeated.push(info.id)
    }),
  )
  yield* Effect.forkScoped(follow, { startImmediately: true })
  return Effect.map(jobs.list(), (infos) => [
    ...infos.filter(({ status }) => status === "running").map(({ id, owner }) => `${id} of ${owner} still runs`),
    ...Array.from(started, (id) => `${id} has had no Ended event`),
    ...repeated.map((id) => `${id} has had a second Ended event`),
  ])
})

export const oversizedLogs = (): ReadonlyArray<string> => {
  const names = existsSync(logDir) ? readdirSync(logDir) : []
  const total = names.reduce((sum, name) => sum + statSync(join(logDir, name)).size, 0)
  return total > totalLogBytes ? [`the logs take ${total} bytes, over their limit`] : []
}

/** Gives what the search still finds after processes have had ample time to go. */
export const lasting = Effect.fnUntraced(function* (
  search: Effect.Effect<ReadonlyArray<string>>,
): Effect.fn.Return<ReadonlyArray<string>> {
  for (let pause = 1; pause < 10_000; pause *= 1.5) {
    if ((yield* search).length === 0) return []
    yield* Effect.sleep(pause)
  }
  return yield* search
})

/** What the remembered jobs hold depends on which came last, so they are removed first. */
export const measureMemory = Effect.fnUntraced(function* (
  engine: EngineName,
): Effect.fn.Return<Measurement, never, TerminalManager> {
  const terminals = yield* TerminalManager
  for (const { id } of terminals.snapshot()) yield* Effect.ignore(terminals.remove(id))
  // The host goes first, since the daemon keeps an ended job until the host has collected its `Job`.
  const host = yield* Effect.promise(ownMemory)
  return engine === "daemon" ? { host, daemon: yield* daemonMemory } : { host }
})
