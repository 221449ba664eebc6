import { randomUUID } from "node:crypto"
import { Cause, Effect, Exit, Fiber, Metric, Schema } from "../effect.ts"
import { realTime } from "../job/Timer.ts"
import { allPids, markerName, openDescriptors, processesSince } from "./hostResources.ts"

/** What an effect left behind. */
export class Leaked extends Schema.TaggedError<Leaked>()("Leaked", {
  processes: Schema.Array(Schema.Struct({ pid: Schema.Int, command: Schema.String })),
  descriptors: Schema.Array(Schema.String),
  fibers: Schema.Int,
  message: Schema.String,
}) {}

/** Options of `leakCheck`. */
export interface LeakOptions {
  /** How many milliseconds of real time things get to go away by themselves: 3,000 by default. */
  readonly settle?: number | undefined
}

const setMarker = (value: string | undefined): void => {
  if (value === undefined) delete process.env[markerName]
  else process.env[markerName] = value
}

const watch = (): { readonly token: string; readonly find: (fibers: number) => Leaked | undefined } => {
  const token = randomUUID()
  const pids = allPids()
  const open = new Set(openDescriptors())
  const find = (fibers: number): Leaked | undefined => {
    const processes = processesSince(pids, token).map(({ pid, command, zombie }) => ({
      pid,
      command: zombie ? `${command} (a zombie)` : command,
    }))
    const descriptors = openDescriptors().filter((entry) => !open.has(entry))
    // Node opens one spare /dev/null with its first socket, and keeps it.
    const spare = descriptors.findIndex((entry) => entry.endsWith(" /dev/null"))
    if (spare >= 0) descriptors.splice(spare, 1)
    const found = [
      ...processes.map(({ pid, command }) => `process ${pid} (${command})`),
      ...descriptors.map((entry) => `descriptor ${entry}`),
      ...(fibers > 0 ? [`${fibers} running ${fibers === 1 ? "fiber" : "fibers"}`] : []),
    ]
    const message = `Left behind: ${found.join(", ")}.`
    return found.length === 0 ? undefined : new Leaked({ processes, descriptors, fibers, message })
  }
  return { token, find }
}

/**
 * Runs an effect, and then fails if it has left a process, a descriptor or a fiber. It signals nothing. Processes and
 * descriptors belong to the whole host, so run one check at a time in each.
 *
 * @example
 * ```ts
 * leakCheck(program.pipe(Effect.provide(layer())))
 * ```
 */
export const leakCheck = Effect.fnUntraced(function* <A, E, R>(
  effect: Effect.Effect<A, E, R>,
  { settle = 3000 }: LeakOptions = {},
): Effect.fn.Return<A, E | Leaked, R> {
  const { token, find } = watch()
  const outer = yield* Metric.FiberRuntimeMetrics
  let fibers = 0
  const counting: Metric.FiberRuntimeMetricsService = {
    recordFiberStart: (context) => {
      fibers++
      outer?.recordFiberStart(context)
    },
    recordFiberEnd: (context, exit) => {
      fibers--
      outer?.recordFiberEnd(context, exit)
    },
  }
  const enclosing = process.env[markerName]
  const exit = yield* Effect.acquireUseRelease(
    Effect.sync(() => setMarker(enclosing === undefined ? token : `${enclosing}:${token}`)),
    () =>
      Effect.flatMap(
        Effect.provideService(Effect.forkChild(effect), Metric.FiberRuntimeMetrics, counting),
        Fiber.await,
      ),
    () => Effect.sync(() => setMarker(enclosing)),
  )

  const deadline = performance.now() + settle
  for (let pause = 1; ; pause = Math.min(50, pause * 2)) {
    const late = performance.now() > deadline
    const leaked = find(fibers)
    if (leaked === undefined) return yield* exit
    if (late)
      return yield* Effect.failCause(Cause.combine(Exit.isFailure(exit) ? exit.cause : Cause.empty, Cause.fail(leaked)))
    yield* realTime.sleep(pause)
  }
})
