import { Effect, Exit, type Fiber, Latch, Scope } from "../../effect.ts"

export type AnyExit = Exit.Exit<unknown, unknown>

/** A job, as a lease sees it. */
export interface Leased {
  /** Begins the job's cleanup synchronously, and returns an Effect that waits for it. */
  readonly onLeaseClosed: (lease: Lease, exit: AnyExit) => Effect.Effect<void>
}

/** An owner's claim on jobs. It is a finalizer in the owner's scope, which tells each job how that scope closed. */
export class Lease {
  /** A caller's lease has one job, its restarts, and the leftovers that were adopted from it. The service's has many. */
  readonly jobs = new Set<Leased>()
  /** Opens when it has no job left, or has closed. */
  readonly ended = Latch.makeUnsafe()
  /** Is called at that time. */
  onEnd: (() => void) | undefined
  private readonly owner: Scope.Scope
  /** The finalizer sits in this child of the owner's scope, because only a child can be taken out again. */
  private readonly link: Scope.Closeable
  private released = false

  private constructor(owner: Scope.Scope) {
    this.owner = owner
    this.link = Scope.forkUnsafe(owner)
  }

  static readonly make: Effect.Effect<Lease, never, Scope.Scope> = Effect.flatMap(Effect.scope, (owner) => {
    const lease = new Lease(owner)
    const release = (exit: AnyExit): Effect.Effect<void> => lease.release(exit)
    return Effect.as(Scope.addFinalizerExit(lease.link, release), lease)
  })

  get isClosing(): boolean {
    return this.released || this.owner.state._tag === "Closed"
  }

  /** Ends the claim on one job. A lease that has none left leaves its owner's scope, without running its finalizer. */
  drop(job?: Leased): void {
    if (this.released) return
    if (job !== undefined) this.jobs.delete(job)
    if (this.jobs.size > 0) return
    void Scope.closeUnsafe(this.link, Exit.void)
    this.end()
  }

  /** Closes it before its owner does. It stays in the owner's scope meanwhile, so that the owner would wait too. */
  close(exit: AnyExit): Effect.Effect<void> {
    return Effect.andThen(this.release(exit), Scope.close(this.link, exit))
  }

  /** Every job is told before any is waited for, so they stop together. */
  private release(exit: AnyExit): Effect.Effect<void> {
    return Effect.suspend(() => {
      this.released = true
      const cleanups = [...this.jobs].map((job) => job.onLeaseClosed(this, exit))
      return Effect.map(Effect.all(cleanups, { discard: true }), () => this.end())
    })
  }

  private end(): void {
    this.onEnd?.()
    this.ended.openUnsafe()
  }
}

/** The service, as an owner of jobs. */
export interface Service {
  /** Has the jobs that were handed off. */
  readonly lease: Lease
  /** Every job whose scope is still open, whoever owns it. */
  readonly open: Set<Leased>
  /** Runs a fiber with the service's context, and nothing of any caller's. Each such fiber has a job that awaits it. */
  readonly fork: (effect: Effect.Effect<unknown>) => Fiber.Fiber<unknown>
}

export const makeService: Effect.Effect<Service, never, Scope.Scope> = Effect.gen(function* () {
  const lease = yield* Lease.make
  const open = new Set<Leased>()
  // No job can outlive the service that runs it, so just before its lease closes, it takes on the callers' jobs too.
  yield* Effect.addFinalizer(() => Effect.sync(() => open.forEach((job) => lease.jobs.add(job))))
  return { lease, open, fork: Effect.runForkWith(yield* Effect.context()) }
})
