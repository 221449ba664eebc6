import type { Effect } from "../../effect.ts"
import { type Callbacks, wantsOutput } from "../../command/Callbacks.ts"
import { Condition } from "../../model/Condition.ts"

/** What a job passes on to its restarts. */
export class Lineage<Job> {
  /** The job that a restart would replace. There is none once no restart can follow. */
  newest: Job | undefined
  callbacks: Callbacks
  private readonly changed = new Condition()
  /** Waits until some callback wants the output. */
  readonly listenerComes: Effect.Effect<void> = this.changed.until(() => wantsOutput(this.callbacks))

  constructor(callbacks: Callbacks) {
    this.callbacks = callbacks
  }

  replaceCallbacks(callbacks: Callbacks): void {
    this.callbacks = callbacks
    this.changed.fire()
  }

  /** Waits until these callbacks will not be called again. */
  whenUnused(callbacks: Callbacks): Effect.Effect<void> {
    return this.changed.until(() => this.callbacks !== callbacks)
  }

  end(): void {
    this.newest = undefined
    this.replaceCallbacks({})
  }
}
