import { Effect } from "../effect.ts"

/** Lets fibers wait for a condition on mutable state. Whoever changes the state calls `fire` afterwards. */
export class Condition {
  private readonly checks = new Set<() => void>()

  /** Waits until the condition holds. It is checked at once, so no change can be missed. */
  until(condition: () => boolean): Effect.Effect<void> {
    return Effect.callback((resume) => {
      if (condition()) return resume(Effect.void)
      const check = (): void => {
        if (condition() && this.checks.delete(check)) resume(Effect.void)
      }
      this.checks.add(check)
      return Effect.sync(() => this.checks.delete(check))
    })
  }

  /** Waiting fibers run inside this call, so the state must be consistent by then. */
  fire(): void {
    if (this.checks.size > 0) for (const check of Array.from(this.checks)) check()
  }
}
