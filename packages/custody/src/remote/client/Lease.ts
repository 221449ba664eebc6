// A caller's claim on a job at the far end. The server keeps a scope for each lease, and the lease closes that scope
// when the caller's own scope closes.
import { Effect, Exit, Scope } from "effect"
import type { Plan } from "../../command/Plan.ts"
import { type AnyExit, closingOf } from "../wire/closing.ts"
import { type Link, newNumber, type Rpc } from "./Link.ts"

export class Lease {
  readonly number: number = newNumber()
  readonly plan: Plan
  /**
   * The `Exit` with which the lease closed. The wire carries only its kind, so bound resources get the real one from
   * here.
   */
  exit: AnyExit | undefined
  /** Whether closing with success has something to hand off. */
  handsOff = false
  /** Whether closing must wait for resources that are bound to the job. */
  hasBindings = false
  private isIdle = false
  private readonly link: Link
  private readonly owner: Scope.Scope
  /** The finalizer sits in this child of the owner's scope, because only a child can be taken out again. */
  private readonly scope: Scope.Closeable

  private constructor(link: Link, plan: Plan, owner: Scope.Scope) {
    this.link = link
    this.plan = plan
    this.owner = owner
    this.scope = Scope.forkUnsafe(owner)
  }

  static make(link: Link, plan: Plan): Effect.Effect<Lease, never, Scope.Scope> {
    return Effect.flatMap(Effect.scope, (owner) => {
      const lease = new Lease(link, plan, owner)
      return Effect.as(
        Scope.addFinalizerExit(lease.scope, (exit) => lease.release(exit)),
        lease,
      )
    })
  }

  /** The `Exit` of the caller's scope, from the moment at which that begins to close. */
  get ownerExit(): AnyExit | undefined {
    return this.owner.state._tag === "Closed" ? this.owner.state.exit : undefined
  }

  /**
   * Notes that the job has ended. Unless it left adopted processes or awaits a handoff, closing the lease need not wait
   * for the server.
   */
  noteEnd(hasAdopted: boolean): void {
    this.isIdle = !hasAdopted
  }

  /** Takes an idle lease out of its owner's scope, so that a scope which stays open does not grow. */
  readonly dropIfIdle: Effect.Effect<void> = Effect.suspend(() =>
    this.isIdle && !this.handsOff ? this.close(Exit.void) : Effect.void,
  )

  /** Closes it before its owner does. It stays in the owner's scope meanwhile, so that the owner would wait too. */
  close(exit: AnyExit): Effect.Effect<void> {
    return Effect.andThen(
      Effect.suspend(() => this.release(exit)),
      Effect.sync(() => void Scope.closeUnsafe(this.scope, exit)),
    )
  }

  private release(exit: AnyExit): Effect.Effect<void> {
    const { link, number: job, plan, handsOff } = this
    this.exit ??= exit
    const close = (rpc: Rpc) => rpc.close({ job, closing: closingOf(exit), forget: plan.givesJob !== true })
    if (this.isIdle && !handsOff && !this.hasBindings) {
      // Nobody waits for this, so the caller's next command may go first.
      return Effect.sync(() => void setImmediate(() => link.tell(close)))
    }
    const warn = (message: string): Effect.Effect<void> =>
      handsOff && Exit.isSuccess(exit)
        ? Effect.logWarning(`A job may not have been handed off. ${message}`)
        : Effect.void
    return link.ask(close, warn)
  }
}
