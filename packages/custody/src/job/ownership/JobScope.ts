// Who owns a job, and the scope that holds all of it: its manager, the finalizers of its spawn, and its bound resources.
//
//   caller's scope ──lease──┐                before handoff (several leases for a keyed start)
//                           job scope
//   service's scope ──lease─┘                after handoff
//
// The last lease to close gives the job scope its `Exit`, asks the manager to stop, and waits until the scope has closed.
// The scope closes as soon as the processes are gone, and no sooner, because a job whose stop fails still needs it.
import { Deferred, Effect, Exit, Scope } from "../../effect.ts"
import type { StopFailed } from "../../model/errors.ts"
import type { AnyExit, Lease, Leased, Service } from "./Lease.ts"

export interface Custody<L = Lease> {
  /** It is nobody's once its last caller has gone while it ran. */
  readonly owner: "callers" | "service" | "nobody"
  /** The callers' leases, each with whether it hands the job off if it closes with success. */
  readonly leases: ReadonlyMap<L, boolean>
  /** How the owner that ended the job closed. */
  readonly exit?: AnyExit
}

export type CustodyEvent<L = Lease> =
  | { readonly _tag: "Leased"; readonly lease: L; readonly handsOff: boolean }
  /** By `detach`, or because a stop has failed. */
  | { readonly _tag: "HandedOff" }
  | { readonly _tag: "CallerClosed"; readonly lease: L; readonly exit: AnyExit; readonly isEnded: boolean }
  | { readonly _tag: "ServiceClosed"; readonly exit: AnyExit }
  /** The job has ended, and no restart can follow it. */
  | { readonly _tag: "ScopeClosed" }

/** `isServing` is false once the service has begun to close, after which it takes no more jobs. */
export const transition = <L>(custody: Custody<L>, event: CustodyEvent<L>, isServing: boolean): Custody<L> => {
  const { owner, leases, exit } = custody
  switch (event._tag) {
    case "Leased":
      return owner === "callers" ? { ...custody, leases: new Map(leases).set(event.lease, event.handsOff) } : custody
    case "HandedOff":
      return isServing ? { owner: "service", leases: new Map() } : custody
    case "CallerClosed": {
      const others = new Map(leases)
      if (!others.delete(event.lease)) return custody
      const handsOff = leases.get(event.lease) === true && Exit.isSuccess(event.exit) && isServing
      if (handsOff) return { owner: "service", leases: new Map() }
      if (others.size > 0 || event.isEnded) return { ...custody, leases: others }
      return { owner: "nobody", leases: others, exit: exit ?? event.exit }
    }
    case "ServiceClosed":
      return { ...custody, exit: exit ?? event.exit }
    case "ScopeClosed":
      // Nothing is left to stop, so a lease is kept only if it may still hand over the job's record.
      return { ...custody, leases: new Map([...leases].filter(([, handsOff]) => handsOff)) }
  }
}

/** The job, as its scope sees it. */
interface Owned {
  readonly isEnded: () => boolean
  /** A restart gets the owners of the job, so for this long they keep their leases. */
  readonly mayRestart: () => boolean
  readonly stop: (reason: "interrupted" | "shutdown") => Effect.Effect<unknown, StopFailed>
  readonly onHandOff: () => void
}

export class JobScope implements Leased {
  private custody: Custody = { owner: "callers", leases: new Map() }
  private readonly scope = Scope.makeUnsafe()
  /** The manager closes this part early, so that a resource does not wait for leftovers or for a slow reader. */
  readonly bindings = Scope.forkUnsafe(this.scope, "parallel")
  private readonly closed = Deferred.makeUnsafe<void>()
  private readonly service: Service
  private readonly job: Owned

  constructor(service: Service, job: Owned) {
    this.service = service
    this.job = job
    service.open.add(this)
  }

  get owner(): Custody["owner"] {
    return this.custody.owner
  }

  get leases(): ReadonlyArray<Lease> {
    return [...this.custody.leases.keys()]
  }

  /** What the scope closes with: its owner's `Exit`, or success if the job ends while it still has an owner. */
  get exit(): AnyExit {
    return this.custody.exit ?? Exit.void
  }

  /** The one place where custody changes. It is synchronous, so no owner can close between a decision and its effect. */
  apply(event: CustodyEvent): void {
    const { service, custody: before } = this
    const after = (this.custody = transition(before, event, !service.lease.isClosing))
    for (const lease of after.leases.keys()) lease.jobs.add(this)
    for (const lease of before.leases.keys()) if (!after.leases.has(lease)) lease.drop(this)
    if (after.owner === "service" && service.open.has(this)) service.lease.jobs.add(this)
    if (event._tag === "ScopeClosed") service.lease.jobs.delete(this)
    if (after.owner === "service" && before.owner !== "service") this.job.onHandOff()
  }

  onLeaseClosed(lease: Lease, exit: AnyExit): Effect.Effect<void> {
    const isService = lease === this.service.lease
    const isEnded = this.job.isEnded()
    this.apply(isService ? { _tag: "ServiceClosed", exit } : { _tag: "CallerClosed", lease, exit, isEnded })
    if (this.custody.exit === undefined && (!isEnded || this.owner === "service")) return Effect.void
    const stopped = this.job.stop(isService ? "shutdown" : "interrupted")
    // A stop that fails has been logged, and has left the job with the service.
    return Effect.ignore(Effect.andThen(stopped, Deferred.await(this.closed)))
  }

  /** Runs the job's manager in the scope, and closes the scope when the manager is done. */
  open(manager: Effect.Effect<void, never, Scope.Scope>): void {
    const life = Effect.onExit(Scope.provide(manager, this.scope), () => Scope.close(this.scope, this.exit))
    this.service.fork(Effect.uninterruptible(Effect.catchCause(life, Effect.logError))).addObserver(() => {
      this.service.open.delete(this)
      this.dropLeasesIfOver()
      Deferred.doneUnsafe(this.closed, Exit.void)
    })
  }

  dropLeasesIfOver(): void {
    if (!this.service.open.has(this) && !this.job.mayRestart()) this.apply({ _tag: "ScopeClosed" })
  }

  /** Gives this job the owners that the other has. */
  inherit({ custody }: JobScope): void {
    if (custody.owner === "service") this.apply({ _tag: "HandedOff" })
    for (const [lease, handsOff] of custody.leases) this.apply({ _tag: "Leased", lease, handsOff })
  }

  /** Puts a finalizer among the bindings until the current scope closes. If they have closed, it gives their `Exit`. */
  bind(release: (exit: AnyExit) => Effect.Effect<void>): Effect.Effect<AnyExit | undefined, never, Scope.Scope> {
    if (this.bindings.state._tag === "Closed") return Effect.succeed(this.bindings.state.exit)
    const link = Scope.forkUnsafe(this.bindings)
    const unlink = Effect.addFinalizer(() => Effect.sync(() => void Scope.closeUnsafe(link, Exit.void)))
    return Effect.as(Effect.andThen(Scope.addFinalizerExit(link, release), unlink), undefined)
  }
}
