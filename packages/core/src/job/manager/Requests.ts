import type { Effect } from "effect"
import type { StopRequest } from "../../backend/Backend.ts"
import type { Plan } from "../../backend/Plan.ts"
import { Pulse } from "../../common/Pulse.ts"
import type { StopReason } from "../../model/Result.ts"
import type { Timers } from "../Timer.ts"

/** All requests to stop a job, as one. */
export interface Stop {
  readonly reason: StopReason
  readonly signal: NodeJS.Signals
  /** When the grace is over. */
  readonly killAt: number
  /** Whether somebody has asked for it, and not only a deadline. */
  readonly urgent: boolean
}

/** What has been asked of a job's manager, which is never interrupted: a stop, a timeout, or to let the job go. */
export class Requests {
  stop: Stop | undefined
  /** The latest timeout, and when it strikes on the layer's clock. */
  timeout = { millis: Infinity, at: Infinity }
  /** Set by a spawner's `unref`. A closing service then leaves the job running. */
  isUnrefd = false
  readonly changed = new Pulse()
  readonly stopRequested: Effect.Effect<void> = this.changed.until(() => this.stop !== undefined)
  private readonly plan: Plan
  private readonly timers: Timers

  constructor(plan: Plan, timers: Timers) {
    this.plan = plan
    this.timers = timers
  }

  /** The first reason and signal stand, and the shortest grace. */
  askToStop({ reason, grace = this.plan.spec.grace, signal }: StopRequest, urgent: boolean): void {
    const first = this.stop ?? { reason, signal: signal ?? this.plan.stopSignal ?? "SIGTERM", killAt: Infinity, urgent }
    this.stop = {
      ...first,
      killAt: Math.min(first.killAt, this.timers.time.now() + grace),
      urgent: first.urgent || urgent,
    }
    this.changed.fire()
  }

  /** Forgets a stop that has failed, so that the next one starts afresh. */
  forgetStop(): void {
    this.stop = undefined
  }

  setTimeout(millis: number): void {
    this.timeout = { millis, at: this.timers.layerTime.now() + millis }
    this.changed.fire()
  }

  setUnrefd(isUnrefd: boolean): void {
    this.isUnrefd = isUnrefd
  }

  /** Whether the service is closing, and is to leave the job's processes alone. */
  get isLetGo(): boolean {
    return this.isUnrefd && this.stop?.reason === "shutdown"
  }

  /** Waits until the grace is over. Without a stop, it is over at `otherwise`. */
  graceOver(otherwise: number): Effect.Effect<void> {
    return this.timers.time.sleepUntil(() => Math.min(otherwise, this.stop?.killAt ?? Infinity), this.changed)
  }
}
