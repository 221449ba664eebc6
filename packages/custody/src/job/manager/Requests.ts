import type { Effect } from "../../effect.ts"
import type { StopOptions } from "../../model/controls.ts"
import { millisIfAny } from "../../model/validate.ts"
import type { Plan } from "../../model/Plan.ts"
import { Condition } from "../../model/Condition.ts"
import type { StopOrder } from "../../model/options.ts"
import type { StopReason } from "../../model/Result.ts"
import type { Timers } from "../Timer.ts"

/** One request to stop a job. What it leaves open, the plan decides. */
export interface StopRequest {
  readonly reason: StopReason
  readonly grace?: number | undefined
  readonly signal?: NodeJS.Signals | undefined
  readonly order?: StopOrder | undefined
}

export const stopRequestOf = ({
  reason = "requested",
  grace,
  stopSignal,
  stopOrder,
}: StopOptions = {}): StopRequest => ({
  reason,
  grace: millisIfAny(grace),
  signal: stopSignal,
  order: stopOrder,
})

/** All requests to stop a job, merged into one. */
export interface Stop {
  readonly reason: StopReason
  readonly signal: NodeJS.Signals
  readonly order: StopOrder
  /** When the grace is over. */
  readonly killAt: number
  /** False if a grace of zero was given, which asks for SIGKILL. */
  readonly hasGrace: boolean
  /** Whether somebody has asked for it, and not only a deadline. */
  readonly urgent: boolean
}

/** What has been asked of a job's manager, which is never interrupted: a stop, a timeout, or to let the job go. */
export class Requests {
  stop: Stop | undefined
  /** The latest timeout, and when it expires on the layer's clock. */
  timeout = { millis: Infinity, at: Infinity }
  /** Set by a spawner's `unref`. A closing service then leaves the job running. */
  isUnrefd = false
  readonly changed = new Condition()
  readonly stopRequested: Effect.Effect<void> = this.changed.until(() => this.stop !== undefined)
  private readonly plan: Plan
  private readonly timers: Timers

  constructor(plan: Plan, timers: Timers) {
    this.plan = plan
    this.timers = timers
  }

  /** How a stop that begins now would go. */
  planned({ grace, signal, order }: Omit<StopRequest, "reason">): Omit<Stop, "reason" | "urgent"> {
    const { spec, stopOrder = "parents" } = this.plan
    return {
      signal: signal ?? spec.stopSignal ?? "SIGTERM",
      order: order ?? stopOrder,
      killAt: this.timers.time.now() + (grace ?? spec.grace),
      hasGrace: (grace ?? spec.grace) > 0,
    }
  }

  /** The first request decides how the job is stopped. A later one can only shorten the grace. */
  askToStop(request: StopRequest, urgent: boolean): void {
    const asked = { ...this.planned(request), reason: request.reason, urgent }
    const first = this.stop ?? asked
    this.stop = {
      ...first,
      killAt: Math.min(first.killAt, asked.killAt),
      hasGrace: first.hasGrace && asked.hasGrace,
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
  get outlivesService(): boolean {
    return this.isUnrefd && this.stop?.reason === "shutdown"
  }
}
