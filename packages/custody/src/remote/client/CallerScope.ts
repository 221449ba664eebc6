// The server has a scope that stands for each caller's, and the job's lease is in that one. This closes it when the
// caller's own scope closes.
import { Effect, Exit, Latch, Scope } from "../../effect.ts"
import { afterKill } from "../../job/manager/stopTree.ts"
import type { AnyExit } from "../../job/ownership/Lease.ts"
import type { Plan } from "../../model/Plan.ts"
import type { Result } from "../../model/Result.ts"
import { kindOf } from "../wire/calls.ts"
import { realTime } from "../../job/Timer.ts"
import { type Link, newNumber } from "./Link.ts"

export class CallerScope {
  readonly number: number = newNumber()
  readonly plan: Plan
  /** The `Exit` with which it closed. */
  exit: AnyExit | undefined
  /** Whether closing with success has something to hand off. */
  handsOff = false
  /** Whether closing must wait for resources that are bound to the job. */
  hasBindings = false
  /** Is closed while the job's `stdin` runs in this process. */
  readonly stdinIdle = Latch.makeUnsafe(true)
  /** Gives the job's result, once that is known. */
  result: () => Result | undefined = () => undefined
  /** Is called when the caller no longer owns the job. */
  onEnd: (() => void) | undefined
  /** Whether the server's scope may still own a restart of the job. */
  private mayOwnRestart: boolean
  private readonly released = Latch.makeUnsafe()
  private readonly link: Link
  private readonly owner: Scope.Scope
  /** The finalizer sits in this child of the owner's scope, because only a child can be taken out again. */
  private readonly scope: Scope.Closeable

  private constructor(link: Link, plan: Plan, owner: Scope.Scope) {
    this.link = link
    this.plan = plan
    this.owner = owner
    this.mayOwnRestart = plan.givesJob === true
    this.scope = Scope.forkUnsafe(owner)
  }

  static make(link: Link, plan: Plan): Effect.Effect<CallerScope, never, Scope.Scope> {
    return Effect.flatMap(Effect.scope, (owner) => {
      const caller = new CallerScope(link, plan, owner)
      const release = (exit: AnyExit): Effect.Effect<void> => caller.release(exit)
      return Effect.as(Scope.addFinalizerExit(caller.scope, release), caller)
    })
  }

  get isClosing(): boolean {
    return this.owner.state._tag === "Closed"
  }

  /** If the caller's scope has begun to close and the server does not know that yet, this tells it. */
  catchUp(): Effect.Effect<void> {
    const { state } = this.owner
    return state._tag === "Closed" && this.exit === undefined ? this.close(state.exit) : Effect.void
  }

  /**
   * After the job's end it leaves the caller's scope once nothing is left to close, so that an open scope does not grow.
   * The link runs this, because the caller's scope would interrupt a close that it must wait for.
   */
  dropAfter(ended: Effect.Effect<void>): void {
    const drop = (): Effect.Effect<void> =>
      this.isDone && !this.released.isOpen() ? this.close(Exit.void) : Effect.void
    const unused = Effect.map(Effect.ignore(this.link.rpc.unused({ job: this.number, part: "scope" })), () => {
      this.mayOwnRestart = false
      this.onEnd?.()
    })
    this.link.tell(Effect.flatMap(Effect.andThen(unused, Effect.raceFirst(ended, this.released.await)), drop))
  }

  /** Closes it before its owner does. It stays in the owner's scope meanwhile, so that the owner would wait too. */
  close(exit: AnyExit): Effect.Effect<void> {
    return Effect.andThen(
      Effect.suspend(() => this.release(exit)),
      Effect.sync(() => void Scope.closeUnsafe(this.scope, exit)),
    )
  }

  /** Whether the job has ended, and the server's scope has nothing more to stop or hand off. */
  private get isDone(): boolean {
    return (
      !this.handsOff &&
      !this.mayOwnRestart &&
      this.result()?.leftovers.every(({ action }) => action !== "adopt") === true
    )
  }

  private release(exit: AnyExit): Effect.Effect<void> {
    const { link, number: job, plan, handsOff } = this
    this.exit ??= exit
    this.released.openUnsafe()
    const close = link.rpc.close({ job, exit: kindOf(exit), forget: plan.givesJob !== true })
    const warn = (): Effect.Effect<void> =>
      handsOff && Exit.isSuccess(exit)
        ? Effect.logWarning(`A job may not have been handed off. ${link.whyLost()}`)
        : Effect.void
    // If there is nothing to wait for, the caller's next command may go first.
    const closed =
      this.isDone && !this.hasBindings
        ? Effect.sync(() => void setImmediate(() => link.tell(close)))
        : Effect.catch(close, warn)
    return Effect.map(
      Effect.andThen(closed, () => this.awaitStdin()),
      () => this.onEnd?.(),
    )
  }

  /** The end of a job interrupts its `stdin`, which is then awaited for as long as it would be locally. */
  private awaitStdin(): Effect.Effect<void> {
    const isOver = this.result() !== undefined || this.link.wire.why !== undefined
    if (!isOver || this.stdinIdle.isOpen()) return Effect.void
    return Effect.asVoid(realTime.use(Effect.timeoutOption(this.stdinIdle.await, this.plan.spec.grace + afterKill)))
  }
}
