// The one fiber that takes a job through its life, inside the job's scope. It is never interrupted: it is asked to stop,
// and every step of a stop is bounded.
import { Cause, Deferred, Effect, Exit, Fiber, Scope } from "../../effect.ts"
import type { Member, Tree } from "../../engine/Engine.ts"
import type { LaunchError, Refused } from "../../model/errors.ts"
import type { Result } from "../../model/Result.ts"
import { noBytes } from "../../output/buffers.ts"
import type { Feed } from "../../output/Feed.ts"
import type { Entry, Live } from "../Entry.ts"
import { connectIo } from "../io/connectIo.ts"
import { enforceMaxMemory, finalUsage } from "../io/usage.ts"
import { adopt, handOffEndedLeftovers } from "../ownership/adoption.ts"
import type { Runtime } from "../Runtime.ts"
import { becomeReady } from "./ready.ts"
import { checkDisks } from "./fullDisk.ts"
import { listOf } from "./naming.ts"
import { enforceIdleTimeout, enforceTimeout } from "./deadlines.ts"
import { failureEvent, orDiagnostic, resultOf } from "./ending.ts"
import { launch } from "./launch.ts"
import {
  endedMidway,
  type LeftoverReport,
  leaderless,
  leftoversPlan,
  settleLeftovers,
  withLostOutputs,
} from "./leftovers.ts"
import { countEnd, countStart } from "./metrics.ts"
import { afterKill } from "./stopTree.ts"
import { leaderExit, supervise } from "./supervise.ts"

/** What a job passes to the one that adopts its leftovers. */
interface Inherited {
  readonly tree: Tree
  readonly spawnScope: Scope.Closeable
  readonly feed: Feed
}

interface Predecessor {
  readonly inherited?: Inherited
  /** Waits for the end of the job that this one restarts. */
  readonly before?: Effect.Effect<unknown, Refused>
}

/** A slow `onOutput` is waited for, but once somebody asks for a stop, only briefly. */
const flushCallbacks = Effect.fnUntraced(function* ({ requests, report }: Entry, { output: { callbackQueue } }: Live) {
  // An empty chunk marks the end.
  callbackQueue?.append({ stream: "stdout", data: noBytes })
  if (callbackQueue === undefined || callbackQueue.pending === 0) return
  const urged = requests.changed.until(() => requests.stop?.urgent === true)
  yield* Effect.raceFirst(callbackQueue.flushed, Effect.andThen(urged, Effect.sleep(afterKill)))
  if (callbackQueue.bytes > 0)
    report(`The stop did not wait for a slow reader, which missed the last ${callbackQueue.bytes} bytes.`)
})

/** A finalizer cannot be interrupted, so one that outlasts the bound is logged and left to finish by itself. */
const awaitFibers = ({ id, plan }: Entry, fibers: ReadonlyArray<Fiber.Fiber<unknown>>): Effect.Effect<void> => {
  if (fibers.every((fiber) => fiber.pollUnsafe() !== undefined)) return Effect.void
  const orElse = (): Effect.Effect<void> =>
    Effect.logWarning(`A resource or a callback of job ${id} is slow to release.`)
  return Effect.timeoutOrElse(Effect.asVoid(Fiber.awaitAll(fibers)), { duration: plan.spec.grace + afterKill, orElse })
}

/** How many bytes of the log stay in memory. A job with a handle gets a file as soon as its `text` would have a gap. */
const inMemoryUpTo = ({ plan: { log, givesJob }, layer }: Entry): number =>
  ({ memory: Infinity, spill: givesJob ? layer.limits.textBytes : 1024 * 1024, kept: 0, temporary: 0 })[log]

const hungUp =
  "The end of the command hung up on a process that it left, so whatever that had yet to write is lost. " +
  "Make the command wait for it, or start it under nohup."

const stagesOf = ({ plan, state }: Entry): Pick<Result, "stages"> => {
  const stages = state.stages?.map(({ pid, exit }, index) => ({
    pid,
    command: plan.stages?.[index] ?? "",
    ...(exit._tag === "Exited" ? { exitCode: exit.exitCode } : exit._tag === "Signaled" && { signal: exit.signal }),
  }))
  return stages === undefined ? {} : { stages }
}

/** When this returns, the job's scope closes: first the spawn's finalizers run, and then the ending is announced. */
const manage = Effect.fnUntraced(function* (
  runtime: Runtime,
  entry: Entry,
  { inherited, before }: Predecessor,
): Effect.fn.Return<void, never, Scope.Scope> {
  const { registry, service } = runtime
  const { state, plan, scope } = entry
  /** Has the engine's finalizers, which kill what is left and free the descriptors. */
  const spawnScope = inherited?.spawnScope ?? Scope.makeUnsafe()
  /** The fibers that are interrupted when the job ends. */
  const tasks: Array<Fiber.Fiber<unknown>> = []
  /** The fibers that end by themselves: those that release its bound resources, and the wait until it is ready. */
  const releases: Array<Fiber.Fiber<unknown>> = []
  let leftBehind: LeftoverReport = { leftovers: [], survivors: [] }
  let usage: Result["usage"]
  let failure: Cause.Cause<LaunchError> = Cause.empty
  const isAdopted = (): boolean => registry.leftoversOf(entry) !== undefined

  const releaseBindings = (): void => {
    const closing = Scope.closeUnsafe(scope.bindings, scope.exit)
    if (closing !== undefined) releases.push(service.fork(closing))
  }

  /** Releases the bound resources at the leader's exit, if leftovers or a slow reader would delay the job's end. */
  const releaseEarly = Effect.fnUntraced(function* ({ tree, output }: Live) {
    yield* leaderExit(entry, tree)
    if (scope.bindings.state._tag === "Empty") return
    if ((output.callbackQueue?.bytes ?? 0) > 0 || (yield* tree.members).length > 0) releaseBindings()
  })

  const run = Effect.gen(function* () {
    if (before !== undefined) yield* before
    const tree = inherited?.tree ?? (yield* launch(runtime, entry, spawnScope))
    const log = runtime.logs.open(entry.id, entry.report, inMemoryUpTo(entry))
    const io = yield* connectIo(entry, tree, log, inherited?.feed)
    const live = (state.live = io.live)
    const limit = plan.spec.maxMemory === undefined ? [] : [enforceMaxMemory(entry, live, plan.spec.maxMemory)]
    const idle = plan.idleTimeout === undefined ? [] : [enforceIdleTimeout(entry, live, plan.idleTimeout)]
    for (const task of [...io.tasks, enforceTimeout(entry, live), ...idle, ...limit, releaseEarly(live)])
      tasks.push(service.fork(task))
    state.apply({ _tag: "Started" })
    if (plan.ready !== undefined)
      releases.push(service.fork(becomeReady(entry, live, plan.ready, () => registry.leftoversOf(entry))))
    registry.publish("Started", entry)
    Deferred.doneUnsafe(state.started, Exit.succeed(live))

    const stopped = yield* supervise(entry, live)
    if (stopped !== undefined) leftBehind = stopped
    else if ((yield* tree.members).length > 0) {
      leftBehind = yield* settleLeftovers(entry, live, entry.lineage.callbacks.leftovers, ([first]) =>
        Effect.map(
          tree.drain,
          () => first && adoptLeftovers(runtime, entry, first, { tree, spawnScope, feed: live.output.feed }),
        ),
      )
    }
    if (stopped === undefined && plan.kind !== "leftovers" && tree.terminal?.hasHungUp?.()) {
      leftBehind = { ...leftBehind, cutOff: ["stdout"] }
      entry.report(hungUp)
    }
    checkDisks(entry)
    usage = yield* finalUsage(live)
    if (!isAdopted()) {
      yield* tree.drain
      leftBehind = withLostOutputs(leftBehind, tree)
      const { phase } = state
      live.output.feed.end(phase._tag !== "Settling" || endedMidway(phase.ending.status, leftBehind))
    }
    if (live.session !== undefined) yield* live.session.warnOfLoss(entry)
    yield* flushCallbacks(entry, live)
    yield* live.output.prepareEnd
    if (leftBehind.survivors.length > 0) {
      yield* Effect.logError(
        `Job ${entry.id} has processes that could not be ended: ${listOf(entry, leftBehind.survivors)}.`,
      )
    }
  })

  // The job ends in one synchronous step, so that nobody sees it ended in one place and not in another.
  yield* Effect.addFinalizer(() => {
    handOffEndedLeftovers(entry)
    const result = resultOf(entry, leftBehind, { ...stagesOf(entry), ...(usage && { usage }) })
    orDiagnostic(entry, "Announcing the end", () => registry.onEnded(entry))
    releaseBindings()
    state.announceEnd(result, failure)
    state.live?.output.changed.fire()
    state.live?.output.streams.end()
    state.live?.raw?.end()
    state.live?.input.close()
    for (const task of tasks) task.interruptUnsafe()
    return Effect.andThen(countEnd(result), awaitFibers(entry, [...tasks, ...releases]))
  })
  yield* Effect.addFinalizer((exit) =>
    Effect.catchCause(isAdopted() ? Effect.void : Scope.close(spawnScope, exit), (cause) =>
      entry.warn(`Cleaning up after job ${entry.id} failed: ${String(Cause.squash(cause))}`),
    ),
  )
  yield* countStart
  yield* Effect.catchCause(run, (cause) => Effect.sync(() => state.apply(failureEvent(entry, (failure = cause)))))
})

/** Gives the tree to a new job, and gives that job's id, unless the leftovers cannot be adopted. */
const adoptLeftovers = (runtime: Runtime, entry: Entry, first: Member, inherited: Inherited): string | undefined => {
  const adopter = adopt(runtime, entry, leftoversPlan(entry, first))
  if (adopter === undefined) return undefined
  inherited.feed.disconnect()
  startManager(runtime, adopter, { inherited: { ...inherited, tree: leaderless(inherited.tree, first.pid) } })
  return adopter.id
}

export const startManager = (runtime: Runtime, entry: Entry, predecessor: Predecessor = {}): void =>
  entry.scope.open(manage(runtime, entry, predecessor))
