// A job as both of Effect's interfaces see it: a process with exact streams, an exit, a kill and an unref.
import { Deferred, Effect, Scope } from "effect"
import { isSignal } from "../common/signals.ts"
import type { LeaderExit } from "../engine/Engine.ts"
import { detach } from "../job/ownership/start.ts"
import type { Runtime } from "../job/Runtime.ts"
import { type Failure, systemFailure } from "./failures.ts"
import { launch, type Launched } from "./launch.ts"
import type { Request } from "./Request.ts"

export type Ending = Exclude<LeaderExit, { readonly _tag: "Lost" }>

const keepingHostAlive = <A, E>(effect: Effect.Effect<A, E>): Effect.Effect<A, E> =>
  Effect.acquireUseRelease(
    Effect.sync(() => setInterval(() => {}, 2 ** 30)),
    () => effect,
    (timer) => Effect.sync(() => clearInterval(timer)),
  )

/** Passing a chunk on costs more than copying a small one, and less than copying a large one. */
const joinedIfSmall = (chunks: ReadonlyArray<Uint8Array>): ReadonlyArray<Uint8Array> => {
  const size = chunks.reduce((sum, { length }) => sum + length, 0)
  return chunks.length > 1 && size < chunks.length * 16 * 1024 ? [Buffer.concat(chunks)] : chunks
}

export class Process {
  readonly pid: number
  private readonly runtime: Runtime
  private readonly job: Launched

  private constructor(runtime: Runtime, job: Launched) {
    this.runtime = runtime
    this.job = job
    this.pid = job.attachment.tree.pid
  }

  /** Starts a process. It and all that it starts end with the scope. */
  static start(runtime: Runtime, request: Request): Effect.Effect<Process, Failure, Scope.Scope> {
    return Effect.map(launch(runtime, request), (job) => new Process(runtime, job))
  }

  /** Kills the stages of a pipeline together. If there are several, some may have ended, so no failure counts. */
  static killAll(stages: ReadonlyArray<Process>, signal?: string, grace?: number): Effect.Effect<void, Failure> {
    const kill = (stage: Process): Effect.Effect<void, Failure> =>
      stages.length === 1 ? stage.kill(signal, grace) : Effect.ignore(stage.kill(signal, grace))
    // From the last, or a stage could see the end of its input before the signal, and exit as if all were well.
    return Effect.forEach(stages.toReversed(), kill, { concurrency: "unbounded", discard: true })
  }

  /** Begins, for all stages at once, the stops that their scope is about to wait for one by one. */
  static abandonAll(stages: ReadonlyArray<Process>): Effect.Effect<void> {
    return Effect.forEach(stages.toReversed(), (stage) => stage.abandon, { discard: true })
  }

  /** Waits for the leader, and for nothing else. */
  get ending(): Effect.Effect<Ending, Failure> {
    return Effect.flatMap(this.attended(Deferred.await(this.job.attachment.exit)), (exit) =>
      exit._tag === "Lost" ? this.fail("exitCode", exit.message) : Effect.succeed(exit),
    )
  }

  /** Death by a signal is a failure. */
  codeOf(ending: Ending): Effect.Effect<number, Failure> {
    return ending._tag === "Exited"
      ? Effect.succeed(ending.exitCode)
      : this.fail("exitCode", `Process interrupted due to receipt of signal: '${ending.signal}'`)
  }

  get isRunning(): Effect.Effect<boolean, Failure> {
    return Effect.suspend(() => (this.hasExited ? Effect.as(this.ending, false) : Effect.succeed(true)))
  }

  /** Gives what has come on the descriptor since the last call. Gives nothing only at the end. */
  read(fd: number): Effect.Effect<ReadonlyArray<Uint8Array>, Failure> {
    const { attachment } = this.job
    const reader = attachment.readers.get(fd)
    if (reader === undefined) return Effect.succeed([])
    // No caller asked for that stop, so none would know that the end is not the process's own.
    return Effect.filterOrElse(
      this.attended(reader.take),
      (chunks) => chunks.length > 0 || !attachment.cutShort,
      () =>
        this.fail(
          `fromReadable(${["stdin", "stdout", "stderr"][fd] ?? `fd${fd}`})`,
          "Its layer closed, which stopped it",
        ),
    )
  }

  /** Throws away all that comes on the descriptor. */
  discard(fd: number): Effect.Effect<void> {
    return Effect.sync(() => this.job.attachment.readers.get(fd)?.discard())
  }

  /** Waits until the kernel has taken the chunks. A descriptor that is no input takes everything. */
  write(fd: number, chunks: ReadonlyArray<Uint8Array>): Effect.Effect<void, Failure> {
    const inlet = this.job.attachment.tree.inputs.get(fd)
    if (inlet === undefined) return Effect.void
    const closed = (): Effect.Effect<never, Failure> =>
      this.fail(`fromWritable(${fd === 0 ? "stdin" : `fd${fd}`})`, "The input is closed", "EPIPE")
    const written = this.attended(inlet.write(...joinedIfSmall(chunks)))
    return Effect.flatMap(written, (taken) => (taken ? Effect.void : closed()))
  }

  end(fd: number): Effect.Effect<void> {
    return this.job.attachment.tree.inputs.get(fd)?.end ?? Effect.void
  }

  /** Stops the tree, beginning with this signal, and waits until it is gone. Without end to the grace, it only signals. */
  private kill(
    signal: string = "SIGTERM",
    grace: number = this.job.entry.plan.spec.grace,
  ): Effect.Effect<void, Failure> {
    return Effect.gen({ self: this }, function* () {
      const { entry, attachment } = this.job
      const { tree } = attachment
      if (!isSignal(signal)) return yield* this.fail("kill", `This system has no signal ${signal}`)
      if (this.hasExited && (yield* tree.members).length === 0) {
        return yield* Effect.andThen(this.ending, this.fail("kill", "The process has already exited"))
      }
      const outcome = Deferred.await(entry.outcome).pipe(
        Effect.catch(({ message }) => this.fail("kill", message, "EPERM")),
      )
      if (entry.stopRequest === undefined && grace < Infinity) {
        attachment.firstSignal = signal
        void entry.requestStop("requested", grace)
        return yield* Effect.asVoid(outcome)
      }
      // A stop that is under way keeps its own pace, which this one may outrun.
      yield* tree.signal(signal, "tree")
      const force = Effect.andThen(entry.sleep(grace), tree.signal("SIGKILL", "tree"))
      yield* Effect.raceFirst(outcome, Effect.andThen(force, Effect.never))
    })
  }

  private get abandon(): Effect.Effect<void> {
    const { entry, attachment } = this.job
    return Effect.sync(() => {
      // The service has the job from the first `unref` on, and is asked like any other owner.
      if (attachment.held) void entry.requestStop(entry.custody === "detached" ? "requested" : "interrupted")
    })
  }

  /** Lets the tree outlive its scope, the layer and the host. The service keeps the job, so the handle still works. */
  get unref(): Effect.Effect<void> {
    return Effect.gen({ self: this }, function* () {
      const { entry, hold } = this.job
      if (entry.custody === "held" && !entry.isEnded) {
        yield* detach(this.runtime, entry, hold)
        yield* Scope.addFinalizer(hold.caller, this.stopIfHeld)
      }
      // A stop is never called off.
      if (entry.stopRequest === undefined) yield* this.setHeld(false)
    }).pipe(Effect.ignore, Effect.uninterruptible)
  }

  /** Takes `unref` back. If the scope has closed meanwhile, the tree now ends with the layer. */
  get reref(): Effect.Effect<void> {
    return Effect.uninterruptible(this.setHeld(true))
  }

  private get stopIfHeld(): Effect.Effect<void> {
    const { entry, attachment } = this.job
    const stop = Effect.suspend(() => {
      const outcome = Effect.andThen(Deferred.await(entry.outcome), Deferred.await(entry.finished))
      return attachment.held ? Effect.andThen(this.abandon, outcome) : Effect.void
    })
    // A stop that fails has been logged.
    return Effect.ignore(stop)
  }

  private setHeld(held: boolean): Effect.Effect<void> {
    const { attachment } = this.job
    return Effect.suspend(() => {
      if (attachment.held === held) return Effect.void
      attachment.held = held
      return keepingHostAlive(attachment.tree.setHeld(held))
    })
  }

  /** In Node, the pipes of an unref'd child keep the host alive. Here they do so only while someone waits. */
  private attended<A>(wait: Effect.Effect<A>): Effect.Effect<A> {
    const { attachment } = this.job
    return Effect.suspend(() => (attachment.held || attachment.readers.size === 0 ? wait : keepingHostAlive(wait)))
  }

  private get hasExited(): boolean {
    return Deferred.isDoneUnsafe(this.job.attachment.exit)
  }

  private fail(method: string, description: string, code?: string): Effect.Effect<never, Failure> {
    return Effect.fail(systemFailure(method, this.job.entry.plan.command, description, code))
  }
}
