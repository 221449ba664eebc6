// A reference to a job in another process.
//
// When the link is lost, `info`, `wait` and `stop` give the job's one ending, which `KnownJob` has. Every other operation
// fails with the reason `LinkLost`: as `OutputLost` if it declares that error, and as `Refused` otherwise.
import { Effect, type Scope } from "../../effect.ts"
import type { JobRef } from "../../job/Backend.ts"
import type { AnyAnswer, Declaration } from "../../job/operations/Declaration.ts"
import { allJobOperations } from "../../job/operations/table.ts"
import type { AnyExit } from "../../job/ownership/Lease.ts"
import { JobEnded, OutputLost, type Refused } from "../../model/errors.ts"
import { JobInfo, type Result } from "../../model/Result.ts"
import { type ExitKind, exitOf, kindOf } from "../wire/calls.ts"
import { callThrough } from "../wire/operations.ts"
import type { CallerScope } from "./CallerScope.ts"
import { KnownJob, outOfReach } from "./KnownJob.ts"
import { type Link, newNumber } from "./Link.ts"

/** The server keeps a job readable for as long as its handle exists here. */
const handles = new FinalizationRegistry(([link, job]: readonly [Link, number]) => link.tell(link.rpc.forget({ job })))

export class RemoteJob implements JobRef {
  readonly id: string
  readonly pid: number
  readonly known: KnownJob
  private readonly link: Link
  private readonly number: number
  /** Set if this reference came from `start`. */
  private readonly caller: CallerScope | undefined

  constructor(link: Link, number: number, info: JobInfo, caller?: CallerScope) {
    this.id = info.id
    this.pid = info.pid ?? 0
    this.known = link.running.get(info.id) ?? new KnownJob(info)
    this.link = link
    this.number = number
    this.caller = caller
    if (caller?.plan.givesJob ?? true) handles.register(this, [link, number])
  }

  /** Has the server tell of the job's end, so that the ending is known here even if nobody waits for it. */
  watch(): this {
    const { link, known, id, number: job } = this
    if (link.running.has(id)) return this
    link.running.set(id, known)
    const ended = Effect.map(link.rpc.ended({ job }), (result) => {
      link.running.delete(id)
      known.noteResult(result, false)
    })
    link.tell(Effect.ensuring(ended, known.settled.open))
    return this
  }

  readonly call = ((name: keyof typeof allJobOperations, ...args: ReadonlyArray<unknown>): AnyAnswer => {
    const { link, known, number: job } = this
    const declaration: Declaration = allJobOperations[name]
    const calling = (orElse: () => Effect.Effect<unknown, object>): AnyAnswer =>
      callThrough(link.rpc, `job.${name}`, declaration, { job, args }, orElse)
    if (declaration.survivesLink !== true) return calling(() => Effect.fail(this.errorAfterLoss(declaration)))
    if (declaration.success === JobInfo) {
      const info = calling(() => Effect.succeed(known.infoAfterLoss(link.whyLost()))) as Effect.Effect<JobInfo>
      return Effect.tap(info, (info) => Effect.sync(() => known.noteInfo(info)))
    }
    const result = calling(() => Effect.succeed(known.resultAfterLoss(link.whyLost()))) as Effect.Effect<Result>
    return Effect.tap(result, (result) => Effect.sync(() => known.noteResult(result, true)))
  }) as JobRef["call"]

  detach(when: "now" | "onSuccess"): Effect.Effect<void, Refused> {
    return Effect.suspend(() => {
      const { caller, link, number: job } = this
      if (caller !== undefined && when === "onSuccess") caller.handsOff = true
      return Effect.andThen(caller?.catchUp() ?? Effect.void, link.rpc.detach({ job, when })).pipe(
        Effect.catchTag("RpcClientError", () => link.refusal()),
      )
    })
  }

  abandon(exit: AnyExit): Effect.Effect<void> {
    return this.caller?.close(exit) ?? Effect.void
  }

  bind(release: (exit: AnyExit) => Effect.Effect<void>): Effect.Effect<AnyExit | undefined, never, Scope.Scope> {
    return Effect.gen({ self: this }, function* () {
      const { caller, link, number: job } = this
      const binding = newNumber()
      if (caller !== undefined) caller.hasBindings = true
      // The wire carries only the kind of an `Exit`, and the caller's scope has the real one.
      const realExit = (kind: ExitKind): AnyExit =>
        caller?.exit !== undefined && kindOf(caller.exit) === kind ? caller.exit : exitOf(kind)
      link.callbacks.set(binding, { release: (kind) => release(realExit(kind)) })
      yield* Effect.addFinalizer(() =>
        Effect.sync(() => {
          link.callbacks.delete(binding)
          link.tell(link.rpc.close({ job: binding, exit: "success", forget: false }))
        }),
      )
      const kind = yield* Effect.orElseSucceed(link.rpc.bind({ job, binding }), () => "interruption" as const)
      return kind === null ? undefined : realExit(kind)
    })
  }

  private errorAfterLoss({ errors = [] }: Declaration): OutputLost | JobEnded | Refused {
    const { id, link, known } = this
    if (errors.includes(OutputLost)) return outOfReach(id, link.whyLost())
    if (errors.includes(JobEnded) && known.hasOwnEnding) return new JobEnded({ id, message: `Job ${id} has ended.` })
    return link.refusal()
  }
}
