// One job's row in the table: all of its mutable state.
import { type Clock, Deferred, Duration, Effect, Exit, Scope } from "effect"
import type { Tree } from "../engine/Engine.ts"
import type { Refused, SpawnError, StopFailed, Unavailable } from "../model/errors.ts"
import { Pulse } from "../common/Pulse.ts"
import { Diagnostics } from "./Diagnostics.ts"
import type { Input } from "./io/Input.ts"
import { endingOf, type Event, type State, transition } from "./manager/lifecycle.ts"
import type { Output } from "./io/Output.ts"
import type { Plan } from "../backend/Plan.ts"
import type { JobInfo, Result, StopReason } from "../model/Result.ts"

/** What a job has once its process exists. */
export interface Live {
  readonly tree: Tree
  readonly output: Output
  readonly input: Input
}

/** One caller's claim on a job. The lease is a child of the caller's scope, and closing it lets go. */
export interface Hold {
  readonly caller: Scope.Scope
  readonly lease: Scope.Closeable
  detachOnSuccess: boolean
}

export interface StopRequest {
  readonly reason: StopReason
  /** When the grace is over, on the clock of `now`. */
  readonly killAt: number
  /** Whether somebody has asked for it, and not only a deadline. */
  readonly urgent: boolean
}

export class Entry {
  readonly id: string
  plan: Plan
  state: State = { _tag: "Pending" }
  live: Live | undefined
  /** Whether its tree has passed to the job that adopted its leftovers. */
  bequeathed = false
  readonly diagnostics: Diagnostics
  /** Fires when the state, the stop request or the deadline changes. */
  readonly changed = new Pulse()

  /** The job is its callers' until `detached`, and is `abandoned` if the last of them lets go before that. */
  custody: "held" | "detached" | "abandoned" = "held"
  readonly holds = new Set<Hold>()
  /** How to release each resource that is bound to it. Gone once they have been released. */
  bindings: Set<Effect.Effect<void>> | undefined = new Set()

  /** How many calls are waiting to deliver its ending, and whether one has, or a notice. */
  waiters = 0
  announced = false

  stopRequest: StopRequest | undefined
  /** When the timeout strikes, on the clock of `now`. */
  deadline = Infinity

  readonly started = Deferred.makeUnsafe<Live, SpawnError | Unavailable | Refused>()
  readonly ended = Deferred.makeUnsafe<Result>()
  /** The end, or else the next stop that fails, after which a new one takes its place. */
  outcome = Deferred.makeUnsafe<Result, StopFailed>()
  /** Its manager has finished, and so has every finalizer. */
  readonly finished = Deferred.makeUnsafe<void>()

  private readonly clock: Clock.Clock
  private readonly startedAt: number
  private readonly began: number
  private duration: Duration.Duration | undefined

  constructor(id: string, plan: Plan, clock: Clock.Clock, diagnosticBytes: number) {
    this.id = id
    this.plan = plan
    this.clock = clock
    this.diagnostics = new Diagnostics(diagnosticBytes)
    this.startedAt = clock.currentTimeMillisUnsafe()
    this.began = this.now()
  }

  /** Monotonic milliseconds. */
  readonly now = (): number => Number(this.clock.monotonicTimeNanosUnsafe()) / 1e6

  /** Sleeps on the service's clock, whichever fiber asks. */
  sleep(millis: number): Effect.Effect<void> {
    return this.clock.sleep(Duration.millis(Math.ceil(millis)))
  }

  /** Sleeps until a time that may move meanwhile, as long as `changed` then fires. */
  sleepUntil(time: () => number): Effect.Effect<void> {
    return Effect.suspend(() => {
      const until = time()
      if (until <= this.now()) return Effect.void
      const moved = this.changed.until(() => time() !== until)
      const woken = until === Infinity ? moved : Effect.raceFirst(moved, this.sleep(until - this.now()))
      return Effect.andThen(woken, this.sleepUntil(time))
    })
  }

  readonly redact = (text: string): string => (this.live?.output.feed ?? this.plan).secrets.redact(text)

  readonly report = (message: string): void => this.diagnostics.add(this.redact(message))

  apply(event: Event): void {
    this.state = transition(this.state, event)
    if (this.isEnded) this.duration ??= this.age
  }

  get isLeaderGone(): boolean {
    return "ending" in this.state
  }

  get isEnded(): boolean {
    return this.state._tag === "Ended"
  }

  /** Whether `TerminalManager` lists it. */
  get isListed(): boolean {
    return this.plan.kind === "terminal" || this.custody === "detached"
  }

  /** Asks the manager to stop the job, and gives a wait for how that goes. The first reason stands, and the shortest grace. */
  requestStop(
    reason: StopReason,
    grace: number = this.plan.spec.grace,
    urgent: boolean = true,
  ): Effect.Effect<Result, StopFailed> {
    const outcome = Deferred.await(this.outcome)
    if (!this.isEnded) {
      const killAt = Math.min(this.now() + grace, this.stopRequest?.killAt ?? Infinity)
      const { reason: first = reason, urgent: wasUrgent = false } = this.stopRequest ?? {}
      this.stopRequest = { reason: first, killAt, urgent: urgent || wasUrgent }
      this.changed.fire()
    }
    return outcome
  }

  /** Takes a hold's lease out of its caller's scope, without running its finalizer. */
  dropHold(hold: Hold): void {
    this.holds.delete(hold)
    void Scope.closeUnsafe(hold.lease, Exit.void)
  }

  get stopRequested(): Effect.Effect<void> {
    return this.changed.until(() => this.stopRequest !== undefined)
  }

  get age(): Duration.Duration {
    return Duration.millis(this.now() - this.began)
  }

  get info(): JobInfo {
    const { kind, name, owner, key, command, spec } = this.plan
    const { tree, output } = this.live ?? {}
    const logPath = output?.log.path
    return {
      id: this.id,
      kind,
      ...(name !== undefined && { name: this.redact(name) }),
      ...(owner !== undefined && { owner }),
      ...(key !== undefined && { key: this.redact(key) }),
      command,
      cwd: this.redact(spec.cwd),
      pty: spec.io._tag === "Pty",
      ...(tree && { pid: tree.pid, engine: tree.engine }),
      detached: this.custody === "detached",
      ...endingOf(this.state),
      startedAt: this.startedAt,
      duration: this.duration ?? this.age,
      bytes: output?.bytes ?? 0,
      cursor: output?.log.size ?? 0,
      ...(logPath !== undefined && { logPath }),
      diagnostics: this.diagnostics.all,
    }
  }
}
