// The one fiber that takes a job through its life, inside the job's scope. It is never interrupted: it is asked to stop,
// and every step of a stop is bounded.
import { Cause, Deferred, Effect, Exit, Fiber, Option, Scope } from "effect"
import type { Callbacks } from "../../backend/Plan.ts"
import type { Member, Tree } from "../../engine/Engine.ts"
import type { LaunchError } from "../../model/errors.ts"
import type { Feed } from "../../output/Feed.ts"
import { Entry, type Live } from "../Entry.ts"
import { connectIo } from "../io/connectIo.ts"
import type { Runtime } from "../Runtime.ts"
import { enforceIdleTimeout, enforceTimeout } from "./deadlines.ts"
import { failureEvent, guarded, resultOf } from "./ending.ts"
import { launch } from "./launch.ts"
import { type Aftermath, leaderless, leftoversPlan, listOf, settleLeftovers } from "./leftovers.ts"
import { countEnd, countStart } from "./metrics.ts"
import { afterKill } from "./stopTree.ts"
import { leaderExit, supervise } from "./supervise.ts"

/** What a job passes to the one that adopts its leftovers. */
interface Inherited {
  readonly tree: Tree
  readonly spawnScope: Scope.Closeable
  readonly feed: Feed
}

class Manager {
  private readonly runtime: Runtime
  private readonly entry: Entry
  /** Has the engine's finalizers, which kill what is left and free the descriptors. */
  private readonly spawnScope: Scope.Closeable
  /** Whether the tree and its scope have passed to the job that adopted the leftovers. */
  private isAdopted = false
  private aftermath: Aftermath = { leftovers: [], survivors: [] }
  private failure: Cause.Cause<LaunchError> = Cause.empty
  /** The fibers that are interrupted when the job ends. */
  private tasks: ReadonlyArray<Fiber.Fiber<unknown>> = []
  private releasing: Fiber.Fiber<unknown> | undefined

  constructor(runtime: Runtime, entry: Entry, spawnScope: Scope.Closeable) {
    this.runtime = runtime
    this.entry = entry
    this.spawnScope = spawnScope
  }

  /** When this returns, the job's scope closes: first the spawn's finalizers run, and then the ending is announced. */
  manage(callbacks: Callbacks, inherited: Inherited | undefined): Effect.Effect<void, never, Scope.Scope> {
    return Effect.gen({ self: this }, function* () {
      const scope = yield* Effect.scope
      yield* Scope.addFinalizerExit(scope, () => this.end)
      yield* Scope.addFinalizerExit(scope, (exit) => this.closeSpawn(exit))
      yield* countStart
      yield* Effect.catchCause(this.run(callbacks, inherited), (cause) => {
        this.failure = cause
        return Effect.sync(() => this.entry.progress.apply(failureEvent(this.entry, cause)))
      })
    })
  }

  private run(callbacks: Callbacks, inherited: Inherited | undefined): Effect.Effect<void, LaunchError> {
    return Effect.gen({ self: this }, function* () {
      const { runtime, entry } = this
      const { progress, plan } = entry
      const tree = inherited?.tree ?? (yield* launch(runtime, entry, this.spawnScope))
      const log = runtime.logs.open(entry.id, entry.report)
      const { live, tasks } = yield* connectIo(entry, tree, log, callbacks, inherited?.feed)
      progress.live = live
      const idle = plan.idleTimeout === undefined ? [] : [enforceIdleTimeout(entry, live, plan.idleTimeout)]
      this.tasks = [...tasks, enforceTimeout(entry, live), ...idle, this.releaseEarly(live)].map(runtime.service.fork)
      progress.apply({ _tag: "Started" })
      runtime.registry.publish("Started", entry)
      Deferred.doneUnsafe(progress.started, Exit.succeed(live))

      const survivors = yield* supervise(entry, live)
      if (survivors !== undefined) this.aftermath = { leftovers: [], survivors }
      else if ((yield* tree.members).length > 0) {
        this.aftermath = yield* settleLeftovers(entry, tree, callbacks.leftovers, (members) =>
          this.adopt(live, members),
        )
      }
      yield* this.flush(live)
    })
  }

  /** The leftovers become a job under this one's leases, which each hand it off if they close with success. */
  private adopt({ tree, output }: Live, [first]: ReadonlyArray<Member>): Effect.Effect<string | undefined> {
    return Effect.map(tree.drain, () => {
      const { runtime, entry, spawnScope } = this
      if (first === undefined || entry.requests.stop !== undefined || runtime.service.lease.isClosing) return undefined
      const adopter = runtime.registry.add(leftoversPlan(entry, first), runtime, entry)
      if (!(adopter instanceof Entry)) {
        entry.report(`The leftovers could not be adopted. ${adopter.message}`)
        return undefined
      }
      if (entry.scope.owner === "service") adopter.scope.apply({ _tag: "HandedOff" })
      for (const lease of entry.scope.leases) adopter.scope.apply({ _tag: "Leased", lease, handsOff: true })
      this.isAdopted = true
      output.feed.letThrough()
      output.feed.disconnect()
      startManager(runtime, adopter, {}, { tree: leaderless(tree, first.pid), spawnScope, feed: output.feed })
      return adopter.id
    })
  }

  /** Makes all output readable. A slow `onOutput` is waited for, but once somebody asks for a stop, only briefly. */
  private flush({ tree, output }: Live): Effect.Effect<void> {
    return Effect.gen({ self: this }, function* () {
      const { entry, aftermath } = this
      const { progress, requests } = entry
      if (!this.isAdopted) {
        yield* tree.drain
        const { state } = progress
        output.feed.end(state._tag !== "Settling" || state.ending.status !== "exited" || aftermath.leftovers.length > 0)
      }
      if (output.relay !== undefined && output.relay.bytes > 0) {
        const urged = requests.changed.until(() => requests.stop?.urgent === true)
        yield* Effect.raceFirst(output.relay.flushed, Effect.andThen(urged, Effect.sleep(afterKill)))
        const { bytes } = output.relay
        if (bytes > 0) entry.report(`The stop did not wait for a slow reader, which missed the last ${bytes} bytes.`)
      }
      if (aftermath.survivors.length > 0) {
        const survivors = listOf(entry, aftermath.survivors)
        yield* Effect.logError(`Job ${entry.id} has processes that could not be ended: ${survivors}.`)
      }
    })
  }

  private closeSpawn(exit: Exit.Exit<unknown, unknown>): Effect.Effect<void> {
    if (this.isAdopted) return Effect.void
    return Effect.catchCause(Scope.close(this.spawnScope, exit), (cause) =>
      this.entry.warn(`Cleaning up after job ${this.entry.id} failed: ${String(Cause.squash(cause))}`),
    )
  }

  /** The job ends in one synchronous step, so that nobody sees it ended in one place and not in another. */
  private get end(): Effect.Effect<void> {
    return Effect.suspend(() => {
      const { runtime, entry } = this
      const { live } = entry.progress
      // Leftovers that have ended need no owner, and must not pile up in a scope that stays open.
      if (entry.plan.kind === "leftovers" && entry.scope.owner === "callers") entry.scope.apply({ _tag: "HandedOff" })
      const result = resultOf(entry, this.aftermath)
      guarded(entry, "Announcing the end", () => runtime.registry.onEnded(entry))
      this.releaseBindings()
      entry.progress.announceEnd(result, this.failure)
      live?.output.changed.fire()
      live?.raw?.end()
      for (const task of this.tasks) task.interruptUnsafe()
      return Effect.andThen(countEnd(result), this.awaitFibers)
    })
  }

  /** A finalizer cannot be interrupted, so one that outlasts the bound is logged and left to finish by itself. */
  private get awaitFibers(): Effect.Effect<void> {
    const { id, plan } = this.entry
    const fibers = [...this.tasks, this.releasing ?? []].flat().filter((fiber) => fiber.pollUnsafe() === undefined)
    if (fibers.length === 0) return Effect.void
    return Effect.flatMap(Effect.timeoutOption(Fiber.awaitAll(fibers), plan.spec.grace + afterKill), (done) =>
      Option.isSome(done)
        ? Effect.void
        : Effect.logWarning(`A resource or a callback of job ${id} is slow to release.`),
    )
  }

  /** What is bound to the job waits for its result, but not for processes that outlive the leader, or a slow reader. */
  private releaseEarly({ tree, output }: Live): Effect.Effect<void> {
    return Effect.gen({ self: this }, function* () {
      yield* leaderExit(this.entry, tree)
      if (this.entry.scope.bindings.state._tag === "Empty") return
      if ((output.relay?.bytes ?? 0) > 0 || (yield* tree.members).length > 0) this.releaseBindings()
    })
  }

  private releaseBindings(): void {
    const { bindings, exit } = this.entry.scope
    const releases = Scope.closeUnsafe(bindings, exit)
    if (releases !== undefined) this.releasing = this.runtime.service.fork(releases)
  }
}

export const startManager = (runtime: Runtime, entry: Entry, callbacks: Callbacks, inherited?: Inherited): void =>
  entry.scope.open(
    new Manager(runtime, entry, inherited?.spawnScope ?? Scope.makeUnsafe()).manage(callbacks, inherited),
  )
