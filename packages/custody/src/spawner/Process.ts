// A job as both of Effect's interfaces see it: a process with exact streams, an exit, a kill and an unref.
import { Deferred, Effect, Fiber, type Scope } from "../effect.ts"
import { isSignal } from "../model/signals.ts"
import type { LeaderExit } from "../engine/Engine.ts"
import { handOffUnrefd } from "../job/ownership/detach.ts"
import type { Started } from "../job/ownership/start.ts"
import type { LocalInternals } from "../Jobs.ts"
import { type SpawnerError, systemFailure } from "./failures.ts"
import { joinedIfSmall } from "../output/buffers.ts"
import { launch, type ProcessRequest } from "./Request.ts"

export type ProcessExit = Exclude<LeaderExit, { readonly _tag: "Lost" }>

const keepingHostAlive = <A, E>(effect: Effect.Effect<A, E>): Effect.Effect<A, E> =>
  Effect.acquireUseRelease(
    Effect.sync(() => setInterval(() => {}, 2 ** 30)),
    () => effect,
    (timer) => Effect.sync(() => clearInterval(timer)),
  )

export class Process {
  readonly pid: number
  private readonly jobs: LocalInternals
  private readonly job: Started
  private readonly caller: Scope.Scope
  private hasSeenExit = false
  /** The descriptors on which a write has failed. If one is a duplex, its reader fails too, as on the stock layer. */
  private readonly failedWrites = new Set<number>()

  private constructor(jobs: LocalInternals, job: Started, caller: Scope.Scope) {
    this.jobs = jobs
    this.job = job
    this.caller = caller
    this.pid = job.live.tree.pid
  }

  /** Starts a process. It and all that it starts end with the scope. */
  static start(jobs: LocalInternals, request: ProcessRequest): Effect.Effect<Process, SpawnerError, Scope.Scope> {
    return Effect.zipWith(launch(jobs, request), Effect.scope, (job, caller) => new Process(jobs, job, caller))
  }

  /** Kills the stages of a pipeline together. If there are several, failures are ignored, since some may have ended. */
  static killAll(stages: ReadonlyArray<Process>, signal?: string, grace?: number): Effect.Effect<void, SpawnerError> {
    const kill = (stage: Process): Effect.Effect<void, SpawnerError> =>
      stages.length === 1 ? stage.kill(signal, grace) : Effect.ignore(stage.kill(signal, grace))
    if (stages.length === 1 || grace === Infinity) {
      return Effect.forEach(stages.toReversed(), kill, { concurrency: "unbounded", discard: true })
    }
    const begin = (stage: Process): Effect.Effect<Fiber.Fiber<void, SpawnerError>> =>
      Effect.tap(Effect.forkChild(kill(stage), { startImmediately: true }), stage.stopSignalSent)
    return Effect.asVoid(Effect.flatMap(Effect.forEach(stages.toReversed(), begin), Fiber.joinAll))
  }

  /** Begins to stop every stage that still runs. Their scope would otherwise stop them one after another. */
  static beginStops(stages: ReadonlyArray<Process>): Effect.Effect<void> {
    return Effect.forEach(stages.toReversed(), (stage) => Effect.andThen(stage.beginStop, stage.stopSignalSent), {
      discard: true,
    })
  }

  /** Waits for the leader's exit, but not for its output or its descendants. */
  get ending(): Effect.Effect<ProcessExit, SpawnerError> {
    const { entry, live } = this.job
    const lost = Effect.flatMap(entry.state.result, ({ error }) =>
      error === undefined ? Effect.never : Effect.succeed<LeaderExit>({ _tag: "Lost", message: error.message }),
    )
    return Effect.flatMap(this.whileWaiting(Effect.raceFirst(lost, live.tree.exit)), (exit) => {
      this.hasSeenExit = true
      return exit._tag === "Lost" ? this.fail("exitCode", exit.message) : Effect.succeed(exit)
    })
  }

  /**
   * Fails if this stage's output was cut short. Through a kernel pipe, the next stage would see only an ordinary end.
   */
  get failIfCutShort(): Effect.Effect<void, SpawnerError> {
    return Effect.suspend(() => {
      const { phase } = this.job.entry.state
      const lost = "ending" in phase ? phase.ending.error?.message : undefined
      const cause = this.job.live.raw?.isCutShort ? "Its layer closed, which stopped it" : lost
      return cause === undefined ? Effect.void : this.fail("fromReadable(stdout)", cause)
    })
  }

  /** Gives the exit code, or fails if a signal ended the process, as the stock layer does. */
  codeOf(ending: ProcessExit): Effect.Effect<number, SpawnerError> {
    return ending._tag === "Exited"
      ? Effect.succeed(ending.exitCode)
      : this.fail("exitCode", `Process interrupted due to receipt of signal: '${ending.signal}'`)
  }

  get isRunning(): Effect.Effect<boolean, SpawnerError> {
    return Effect.suspend(() => (this.hasExited ? Effect.as(this.ending, false) : Effect.succeed(true)))
  }

  /** Gives the chunks that have come on the descriptor since the last call. The list is empty only at the end. */
  read(fd: number): Effect.Effect<ReadonlyArray<Uint8Array>, SpawnerError> {
    const { raw } = this.job.live
    const reader = raw?.readers.get(fd)
    if (reader === undefined) return Effect.succeed([])
    const method = `fromReadable(${["stdin", "stdout", "stderr"][fd] ?? `fd${fd}`})`
    return Effect.flatMap(this.whileWaiting(reader.take), (chunks) => {
      if (chunks.length > 0) return Effect.succeed(chunks.map(({ data }) => data))
      if (this.failedWrites.has(fd)) return this.fail(method, "The process has closed it", "EPIPE", "write")
      // If the closing layer stopped the process, the read fails. Otherwise the caller would take the cut output for
      // the whole.
      return raw?.isCutShort ? this.fail(method, "Its layer closed, which stopped it") : Effect.succeed([])
    })
  }

  /** Throws away all that is yet to come on the descriptor. */
  discard(fd: number): Effect.Effect<void> {
    const reader = this.job.live.raw?.readers.get(fd)
    return Effect.sync(() => reader?.end())
  }

  /** Waits until the kernel has taken the chunks. Writes to a descriptor that is not an input are dropped. */
  write(fd: number, chunks: ReadonlyArray<Uint8Array>): Effect.Effect<void, SpawnerError> {
    const input = this.job.live.tree.inputs.get(fd)
    if (input === undefined) return Effect.void
    return Effect.flatMap(this.whileWaiting(input.write(...joinedIfSmall(chunks))), (taken) => {
      if (taken) return Effect.void
      this.failedWrites.add(fd)
      return this.fail(`fromWritable(${fd === 0 ? "stdin" : `fd${fd}`})`, "The input is closed", "EPIPE", "write")
    })
  }

  end(fd: number): Effect.Effect<void> {
    return this.job.live.tree.inputs.get(fd)?.end ?? Effect.void
  }

  /**
   * Stops the tree, beginning with this signal, and waits until it is gone. With an infinite grace, SIGKILL never
   * follows.
   */
  private kill(
    signal: string = "SIGTERM",
    grace: number = this.job.entry.plan.spec.grace,
  ): Effect.Effect<void, SpawnerError> {
    return Effect.gen({ self: this }, function* () {
      const { entry, live } = this.job
      if (!isSignal(signal)) return yield* this.fail("kill", `This system has no signal ${signal}`)
      if (this.hasExited && (yield* live.tree.members).length === 0) {
        return yield* Effect.andThen(this.ending, this.fail("kill", "The process has already exited"))
      }
      const { outcome } = entry.state
      // A stop that is under way has sent its own signal, and this one can only shorten its grace.
      if (grace === Infinity || entry.requests.stop !== undefined) yield* live.tree.signal(signal, "tree")
      if (grace < Infinity) void entry.stop({ reason: "requested", grace, signal })
      const refuse = (message: string): Effect.Effect<never, SpawnerError> =>
        this.fail("kill", message, "EPERM", "kill")
      const { survivors } = yield* Effect.catch(outcome, ({ message }) => refuse(message))
      if (survivors.length > 0)
        return yield* refuse(`Processes could not be ended: ${survivors.map(({ pid }) => pid).join(", ")}`)
    })
  }

  /**
   * Waits until a stop that has been asked for has sent its signal. Stages are stopped from the last, and each only after
   * this, or a stage could see the end of its input before the signal, and exit as if all were well.
   */
  private get stopSignalSent(): Effect.Effect<void> {
    const { state, requests } = this.job.entry
    return Effect.suspend(() =>
      requests.stop === undefined || this.hasExited
        ? Effect.void
        : Effect.raceFirst(Deferred.await(state.signalled), Effect.asVoid(state.result)),
    )
  }

  private get beginStop(): Effect.Effect<void> {
    const { entry } = this.job
    return Effect.sync(() => {
      // After the first `unref` the service owns the job, so the stop counts as a request and not as an interruption.
      const reason = entry.scope.owner === "service" ? "requested" : "interrupted"
      if (!entry.requests.isUnrefd && !this.hasExited) void entry.stop({ reason })
    })
  }

  /** Lets the tree outlive its scope, the layer and the host. */
  get unref(): Effect.Effect<void> {
    return Effect.gen({ self: this }, function* () {
      const { entry } = this.job
      yield* handOffUnrefd(this.jobs.runtime, this.job, this.caller)
      // A stop that has begun is not cancelled.
      if (entry.requests.stop === undefined) yield* this.setUnrefd(true)
    }).pipe(Effect.ignore, Effect.uninterruptible)
  }

  /** Takes `unref` back. If the scope has closed meanwhile, the tree now ends with the layer. */
  get reref(): Effect.Effect<void> {
    return Effect.uninterruptible(this.setUnrefd(false))
  }

  private setUnrefd(isUnrefd: boolean): Effect.Effect<void> {
    const { entry, live } = this.job
    return Effect.suspend(() => {
      if (entry.requests.isUnrefd === isUnrefd) return Effect.void
      entry.requests.setUnrefd(isUnrefd)
      return keepingHostAlive(live.tree.setHeld(!isUnrefd))
    })
  }

  /** In Node, the pipes of an unref'd child keep the host alive. Here they do so only while someone waits. */
  private whileWaiting<A>(wait: Effect.Effect<A>): Effect.Effect<A> {
    const { entry, live } = this.job
    return Effect.suspend(() => (entry.requests.isUnrefd && live.tree.outputs.size > 0 ? keepingHostAlive(wait) : wait))
  }

  private get hasExited(): boolean {
    return this.hasSeenExit || this.job.live.raw?.hasLeaderExited || this.job.entry.state.isLeaderGone
  }

  private fail(
    method: string,
    description: string,
    code?: string,
    syscall?: string,
  ): Effect.Effect<never, SpawnerError> {
    return Effect.fail(systemFailure(method, this.job.entry.plan.command, description, code, syscall))
  }
}
