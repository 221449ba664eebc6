// The one fiber that takes a job through its life. It is never interrupted: it is asked to stop, and every step of a
// stop is bounded. Its chores are its children, and end with it.
import { Cause, Deferred, Effect, Exit, type Fiber, Scope } from "effect"
import type { Member, Tree } from "../../engine/Engine.ts"
import type { Feed } from "../../output/Feed.ts"
import { Transcript } from "../../output/text/Transcript.ts"
import { attend } from "../io/connectIo.ts"
import { awaitReleases, startReleases } from "../../client/bind.ts"
import { Entry, type Live } from "../Entry.ts"
import { launch, type LaunchError } from "./launch.ts"
import { type Aftermath, leaderless, listOf, nameOf, settleLeftovers } from "./leftovers.ts"
import { countEnd, countStart } from "./metrics.ts"
import type { Plan } from "../../backend/Plan.ts"
import type { Result } from "../../model/Result.ts"
import type { Runtime } from "../Runtime.ts"
import { afterKill } from "./stopTree.ts"
import { leaderExit, supervise } from "./supervise.ts"

/** What a job hands to the one that adopts its leftovers. */
interface Estate {
  readonly tree: Tree
  readonly scope: Scope.Closeable
  readonly feed: Feed
}

const noAftermath: Aftermath = { leftovers: [], survivors: [] }

class Manager {
  private readonly runtime: Runtime
  private readonly entry: Entry
  private readonly estate: Estate | undefined
  /** The tree's. Closing it kills what is left and frees the descriptors. */
  private readonly scope: Scope.Closeable
  private aftermath = noAftermath
  private launchError: Cause.Cause<LaunchError> = Cause.empty
  private readonly releases: Array<Fiber.Fiber<void>> = []

  constructor(runtime: Runtime, entry: Entry, estate: Estate | undefined) {
    this.runtime = runtime
    this.entry = entry
    this.estate = estate
    this.scope = estate?.scope ?? Scope.makeUnsafe()
  }

  get manage(): Effect.Effect<void> {
    return Effect.gen({ self: this }, function* () {
      yield* countStart
      yield* Effect.catchCause(this.run, (cause) => Effect.sync(() => this.fail(cause)))
      if (!this.entry.bequeathed) yield* Effect.catchCause(Scope.close(this.scope, Exit.void), Effect.logError)
      yield* countEnd(this.end())
      yield* awaitReleases(this.entry, this.releases)
    })
  }

  private get run(): Effect.Effect<void, LaunchError> {
    return Effect.gen({ self: this }, function* () {
      const { runtime, entry, estate } = this
      const tree = estate?.tree ?? (yield* launch(runtime, entry, this.scope))
      const live = yield* attend(entry, tree, runtime.logs.open(entry.id, entry.report), runtime.limits, estate?.feed)
      entry.apply({ _tag: "Started" })
      runtime.table.publish("Started", entry)
      Deferred.doneUnsafe(entry.started, Exit.succeed(live))

      yield* Effect.forkChild(this.releaseEarly(live))
      const survivors = yield* supervise(runtime, entry, tree)
      if (survivors !== undefined) this.aftermath = { leftovers: [], survivors }
      else if ((yield* tree.members).length > 0) {
        this.aftermath = yield* settleLeftovers(entry, tree, (members) => this.bequeath(live, members))
      }
      yield* this.flush(live)
    })
  }

  private bequeath({ tree, output }: Live, members: ReadonlyArray<Member>): Effect.Effect<string | undefined> {
    return Effect.map(tree.drain, () => {
      const { runtime, entry, scope } = this
      const [first] = members
      if (first === undefined || entry.stopRequest !== undefined) return undefined
      const heir = runtime.table.add(leftoverPlan(entry, first))
      if (!(heir instanceof Entry)) {
        entry.report(`The leftovers could not be adopted. ${heir.message}`)
        return undefined
      }
      heir.custody = "detached"
      this.entry.bequeathed = true
      output.feed.letThrough()
      output.feed.disconnect()
      startManager(runtime, heir, { tree: leaderless(tree, first.pid), scope, feed: output.feed })
      return heir.id
    })
  }

  /** Makes all output readable. A slow `onOutput` is waited for, but once somebody asks for a stop, only briefly. */
  private flush({ tree, output }: Live): Effect.Effect<void> {
    return Effect.gen({ self: this }, function* () {
      const { entry, aftermath } = this
      if (!this.entry.bequeathed) {
        yield* tree.drain
        const { state } = entry
        output.feed.end(state._tag !== "Settling" || state.ending.status !== "exited" || aftermath.leftovers.length > 0)
      }
      if (output.relay !== undefined && output.relay.bytes > 0) {
        const urged = entry.changed.until(() => entry.stopRequest?.urgent === true)
        yield* Effect.raceFirst(output.relay.flushed, Effect.andThen(urged, Effect.sleep(afterKill)))
        const { bytes } = output.relay
        if (bytes > 0) entry.report(`The stop did not wait for a slow reader, which missed the last ${bytes} bytes.`)
      }
      if (aftermath.survivors.length > 0) {
        yield* Effect.logError(
          `Job ${entry.id} has processes that could not be ended: ${listOf(entry, aftermath.survivors)}.`,
        )
      }
    })
  }

  private fail(cause: Cause.Cause<LaunchError>): void {
    const { entry } = this
    this.launchError = cause
    const [error] = cause.reasons.filter(Cause.isFailReason).map(({ error }) => error)
    if (error?._tag === "Refused" && entry.stopRequest !== undefined) {
      return entry.apply({ _tag: "Cancelled", reason: entry.stopRequest.reason })
    }
    const reason = error?.reason ?? "Defect"
    const message = error?.message ?? entry.redact(Cause.pretty(cause))
    const code = error?._tag === "SpawnError" ? error.code : undefined
    if (error === undefined) entry.report(message)
    entry.apply({ _tag: "Failed", error: { reason, ...(code !== undefined && { code }), message } })
  }

  /** One synchronous step, so that nobody sees a job that has ended in one place and not in another. */
  private end(): Result {
    const { runtime, entry, aftermath } = this
    const output = entry.live?.output
    const summary = output?.finish(entry.plan.withBytes) ?? new Transcript(runtime.limits).summary(false, String)
    entry.apply({ _tag: "Settled" })
    const result: Result = {
      ...entry.info,
      ...summary,
      droppedBytes: output?.log.dropped ?? 0,
      leftovers: aftermath.leftovers,
      survivors: aftermath.survivors.map((member) => nameOf(entry, member)),
    }
    entry.plan = { ...entry.plan, stdin: undefined, onOutput: undefined, attach: undefined }
    runtime.table.onEnded(entry)
    this.release()
    Deferred.doneUnsafe(entry.started, Exit.failCause(this.launchError))
    Deferred.doneUnsafe(entry.ended, Exit.succeed(result))
    Deferred.doneUnsafe(entry.outcome, Exit.succeed(result))
    output?.changed.fire()
    return result
  }

  /** What is bound to the job waits for its result, but not for processes that outlive the leader, or a slow reader. */
  private releaseEarly({ tree, output }: Live): Effect.Effect<void> {
    return Effect.gen({ self: this }, function* () {
      yield* leaderExit(this.entry, tree)
      if (this.entry.bindings?.size === 0) return
      if ((output.relay?.bytes ?? 0) > 0 || (yield* tree.members).length > 0) this.release()
    })
  }

  private release(): void {
    this.releases.push(...startReleases(this.entry, this.runtime.context))
  }
}

const leftoverPlan = (parent: Entry, first: Member): Plan => {
  const { owner, spec, linger, secrets, transcode, withBytes } = parent.plan
  const size = parent.live?.output.screen?.size
  return {
    owner,
    spec: size === undefined ? spec : { ...spec, io: { _tag: "Pty", cols: size.cols, rows: size.rows } },
    linger,
    secrets,
    transcode,
    withBytes,
    kind: "leftovers",
    command: nameOf(parent, first).command,
    identity: "",
    timeout: Infinity,
    idleTimeout: Infinity,
    leftovers: "stop",
  }
}

export const startManager = (runtime: Runtime, entry: Entry, estate?: Estate): void => {
  // An observer runs only after the fiber's children have ended too.
  runtime.fork(Effect.uninterruptible(new Manager(runtime, entry, estate).manage)).addObserver(() => {
    for (const hold of entry.holds) if (!hold.detachOnSuccess) entry.dropHold(hold)
    Deferred.doneUnsafe(entry.finished, Exit.void)
  })
}
