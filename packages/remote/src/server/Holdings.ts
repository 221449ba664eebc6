// What one connection holds at the far end, by the numbers that its client gave: references to jobs, and scopes.
import { Effect, Exit, Scope } from "effect"
import type { JobRef } from "#far"
import type { AnyExit } from "../wire/closing.ts"

export class Holdings {
  readonly jobs = new Map<number, JobRef>()
  private readonly scopes = new Map<number, Scope.Closeable>()
  /** The parent of those scopes, which stand for the scopes of the client's callers. */
  private readonly callers = Scope.makeUnsafe("parallel")

  open(number: number): Scope.Scope {
    const scope = this.scopes.get(number) ?? Scope.forkUnsafe(this.callers)
    this.scopes.set(number, scope)
    return scope
  }

  close(number: number, exit: AnyExit): Effect.Effect<void> {
    const scope = this.scopes.get(number)
    this.scopes.delete(number)
    return scope === undefined ? Effect.void : Effect.uninterruptible(Scope.close(scope, exit))
  }

  /** A caller that is cut off has not succeeded, so nothing is handed off. */
  readonly closeAll: Effect.Effect<void> = Effect.uninterruptible(
    Effect.suspend(() => Scope.close(this.callers, Exit.interrupt())),
  )

  /** Throws for a number that the client does not hold, which fails that one call. */
  job(number: number): JobRef {
    const job = this.jobs.get(number)
    if (job === undefined) throw new Error(`This connection holds no job with the number ${number}.`)
    return job
  }
}
