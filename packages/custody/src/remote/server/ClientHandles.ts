// What one connection holds on the server, by the numbers that its client gave: references to jobs, and scopes.
import { Deferred, Effect, Exit, Scope } from "../../effect.ts"
import type { JobRef } from "../../job/Backend.ts"
import type { AnyExit } from "../../job/ownership/Lease.ts"

export class ClientHandles {
  readonly jobs = new Map<number, JobRef>()
  private readonly scopes = new Map<number, { readonly scope: Scope.Closeable; closed?: Deferred.Deferred<void> }>()
  /** The parent of those scopes, which stand for the scopes of the client's callers. */
  private readonly callers = Scope.makeUnsafe("parallel")

  open(number: number): Scope.Scope {
    const held = this.scopes.get(number) ?? { scope: Scope.forkUnsafe(this.callers) }
    this.scopes.set(number, held)
    return held.scope
  }

  /** A second call waits for the first. */
  close(number: number, exit: AnyExit): Effect.Effect<void> {
    const held = this.scopes.get(number)
    if (held === undefined) return Effect.void
    if (held.closed !== undefined) return Deferred.await(held.closed)
    const closed = (held.closed = Deferred.makeUnsafe())
    const forget = Effect.sync(() => this.scopes.delete(number))
    return Effect.asVoid(
      Deferred.into(Effect.uninterruptible(Effect.ensuring(Scope.close(held.scope, exit), forget)), closed),
    )
  }

  /** A caller that is cut off has not succeeded, so nothing is handed off. */
  readonly closeAll: Effect.Effect<void> = Effect.uninterruptible(
    Effect.suspend(() => Scope.close(this.callers, Exit.interrupt())),
  )

  /** Throws for a number that the client does not hold, which fails that one call. */
  job(number: number | undefined): JobRef {
    const job = this.jobs.get(number ?? -1)
    if (job === undefined) throw new Error(`This connection holds no job with the number ${number}.`)
    return job
  }
}
