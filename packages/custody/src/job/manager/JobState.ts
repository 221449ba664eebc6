import { type Cause, Deferred, Duration, type Effect, Exit } from "../../effect.ts"
import type { StageExit, Tree } from "../../engine/Engine.ts"
import type { LaunchError, StopFailed } from "../../model/errors.ts"
import type { Result } from "../../model/Result.ts"
import type { ExpectError } from "../../model/waiting.ts"
import type { Subscription } from "../../output/Streams.ts"
import type { Input } from "../io/Input.ts"
import type { Output } from "../io/Output.ts"
import type { RawOutput } from "../io/RawOutput.ts"
import type { SessionChannel } from "../io/SessionChannel.ts"
import type { Typed } from "../io/Typed.ts"
import type { Timer } from "../Timer.ts"
import { type LifecycleEvent, exitOfPipeline, type Phase, transition } from "./lifecycle.ts"

/** What a job has once its process exists. */
export interface Live {
  readonly tree: Tree
  readonly output: Output
  readonly input: Input
  /** Present if the plan asks for it. */
  readonly raw: RawOutput | undefined
  readonly typed: Typed
  /** Present if the job is a session's command, and has pipes for its state. */
  readonly session: SessionChannel | undefined
  /** The subscription to stdout that a streamed plan makes for its caller, until the caller takes it. */
  readonly reserved: Array<Subscription | undefined>
}

/** A job's place in its lifecycle, and the waits for what comes next. Only the job's manager calls the methods. */
export class JobState {
  phase: Phase = { _tag: "Pending" }
  /** Whether the engine has been asked for the process, which may then run while the job is still pending. */
  mayHaveRun = false
  live: Live | undefined
  /** How each stage of a pipeline ended. */
  stages: ReadonlyArray<StageExit> | undefined
  readonly startedAt: number
  readonly started = Deferred.makeUnsafe<Live, LaunchError>()
  /** If the plan has `ready`, this is done once the job is, or once it has been stopped because it is not. */
  readonly ready = Deferred.makeUnsafe<void, ExpectError>()
  wasNotReady = false
  /** Is done once a stop has tried to signal the leader. */
  readonly signalled = Deferred.makeUnsafe<void>()
  private readonly ended = Deferred.makeUnsafe<Result>()
  readonly result: Effect.Effect<Result> = Deferred.await(this.ended)
  private nextOutcome = Deferred.makeUnsafe<Result, StopFailed>()
  private readonly time: Timer
  private readonly began: number
  private endedAfter: Duration.Duration | undefined

  constructor(time: Timer) {
    this.time = time
    this.startedAt = time.clock.currentTimeMillisUnsafe()
    this.began = time.now()
  }

  apply(event: LifecycleEvent): void {
    this.phase = transition(this.phase, event)
    if (this.isEnded) this.endedAfter ??= this.age
  }

  /** Keeps the endings of a pipeline's stages, and gives the job's own. */
  noteStages(exit: LifecycleEvent & { readonly stages?: ReadonlyArray<StageExit> }): LifecycleEvent {
    this.stages = exit.stages
    return exitOfPipeline(exit.stages ?? []) ?? exit
  }

  /** Fails those who wait for the outcome. Later ones wait for the next. */
  announceFailedStop(failure: StopFailed): void {
    const outcome = this.nextOutcome
    this.nextOutcome = Deferred.makeUnsafe()
    Deferred.doneUnsafe(outcome, Exit.fail(failure))
  }

  /** Wakes every waiter. `cause` is for those who still wait for the start. */
  announceEnd(result: Result, cause: Cause.Cause<LaunchError>): void {
    Deferred.doneUnsafe(this.started, Exit.failCause(cause))
    Deferred.doneUnsafe(this.ended, Exit.succeed(result))
    Deferred.doneUnsafe(this.nextOutcome, Exit.succeed(result))
  }

  /** Waits for the result, or else for the first stop from now on that fails. */
  get outcome(): Effect.Effect<Result, StopFailed> {
    return Deferred.await(this.nextOutcome)
  }

  get isLeaderGone(): boolean {
    return "ending" in this.phase
  }

  get isEnded(): boolean {
    return this.phase._tag === "Ended"
  }

  get hasFailedToStart(): boolean {
    return this.isEnded && (this.live === undefined || this.wasNotReady)
  }

  get age(): Duration.Duration {
    return Duration.millis(this.time.now() - this.began)
  }

  get duration(): Duration.Duration {
    return this.endedAfter ?? this.age
  }
}
