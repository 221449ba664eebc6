import {
  Cause,
  Context,
  Deferred,
  Effect,
  Exit,
  Fiber,
  Layer,
  Option,
  Predicate,
  Scheduler,
  Schema,
  Scope,
} from "../effect.ts"
import { Jobs } from "../Jobs.ts"
import { CommandFailed } from "../model/CommandFailed.ts"
import { Refused } from "../model/errors.ts"
import { realTime } from "../job/Timer.ts"
import { leakCheck, type LeakOptions } from "./leakCheck.ts"

interface StepTrigger {
  readonly scheduler: Scheduler.Scheduler
  /** Steps are counted only while this is set. */
  isCounting: boolean
  hasFired: boolean
}

/**
 * A scheduler that stops whichever fiber takes step number `step`, and calls `onStep` before that fiber goes on. With
 * a seed it also makes fibers yield at a third of all other steps, which gives another interleaving.
 */
const triggerAtStep = (step: number, seed: number | undefined, onStep: () => void): StepTrigger => {
  const usual = new Scheduler.MixedScheduler()
  let steps = 0
  let random = seed ?? 0
  const trigger: StepTrigger = {
    isCounting: false,
    hasFired: false,
    scheduler: {
      executionMode: "async",
      makeDispatcher: () => usual.makeDispatcher(),
      shouldYield: (fiber) => {
        if (!trigger.isCounting) return usual.shouldYield(fiber)
        // Effect runs up to 32 continuations inline without asking the scheduler. This count makes it ask each time.
        Object.assign(fiber, { currentOpCount: 31 })
        if (steps++ === step) {
          trigger.hasFired = true
          queueMicrotask(onStep)
          return true
        }
        random = (Math.imul(random, 1664525) + 1013904223) >>> 0
        return seed !== undefined && random < 2 ** 32 / 3
      },
    },
  }
  return trigger
}

const Fault = Schema.Literals(["interrupt", "closeCaller", "closeService"])

/** What a sweep does to the program: interrupt its fiber, close its scope, or close its layer. */
export type Fault = typeof Fault.Type

/** The first run of a sweep that went wrong. */
export class SweepFailed extends Schema.TaggedError<SweepFailed>()("SweepFailed", {
  fault: Fault,
  step: Schema.Int,
  message: Schema.String,
}) {}

/** One run of a sweep, after the program and the fault have both finished. */
export interface SweepRun<A, E> {
  readonly fault: Fault
  readonly step: number
  /** False in each fault's last run, where the program finished before the step came. */
  readonly struck: boolean
  readonly exit: Exit.Exit<A, E>
}

/** What to sweep. */
export interface SweepOptions<A, E, R, LayerError, CheckError> extends LeakOptions {
  /** Built afresh for each run. */
  readonly layer: Layer.Layer<R, LayerError>
  /** Runs in its own fiber, with a scope that closes when it ends. */
  readonly program: Effect.Effect<A, E, NoInfer<R> | Scope.Scope>
  /** Your own invariants. The layer is still open, unless the fault closed it. */
  readonly check?: ((run: SweepRun<A, E>) => Effect.Effect<unknown, CheckError, NoInfer<R>>) | undefined
  /** All three by default. */
  readonly faults?: ReadonlyArray<Fault> | undefined
  /** Makes fibers also yield at random steps. Each seed gives another interleaving. */
  readonly seed?: number | undefined
  /** A run that takes more milliseconds of real time than this has hung: 20,000 by default. */
  readonly hangsAfter?: number | undefined
}

/** Once its caller is gone, a job must either have ended, or belong to the service and not have been stopped. */
const ownershipFaults = (jobs: Jobs["Service"]): Effect.Effect<ReadonlyArray<string>> =>
  Effect.map(jobs.list(), (infos) =>
    infos.flatMap(({ command, status, detached, stopReason }) => {
      if (status === "running" && !detached) return [`"${command}" still runs, though its caller is gone`]
      return detached && stopReason === "interrupted" ? [`"${command}" was stopped after its handoff`] : []
    }),
  )

/** Whether this error, or one that it wraps, says that the service's closing refused or stopped a command. */
const isFromClosing = (error: unknown, depth: number = 10): boolean => {
  if (error instanceof Refused) return error.reason === "ServiceClosed"
  if (error instanceof CommandFailed) return error.result.stopReason === "shutdown"
  return depth > 0 && Predicate.hasProperty(error, "cause") && isFromClosing(error.cause, depth - 1)
}

/** Runs the program with this fault at this step. Gives false if the program ended before the step came. */
const runOnce = Effect.fnUntraced(function* <A, E, R, LayerError, CheckError>(
  options: SweepOptions<A, E, R, LayerError, CheckError>,
  fault: Fault,
  step: number,
): Effect.fn.Return<boolean, LayerError | CheckError | string, Scope.Scope> {
  const reached = Deferred.makeUnsafe<void>()
  const trigger = triggerAtStep(step, options.seed, () => Deferred.doneUnsafe(reached, Exit.void))
  const withTrigger = Effect.provideService(Scheduler.Scheduler, trigger.scheduler)
  const service = yield* Scope.fork(yield* Effect.scope)
  const caller = yield* Scope.make()
  const context = yield* withTrigger(Layer.buildWithMemoMap(options.layer, yield* Layer.makeMemoMap, service))

  const program = options.program.pipe(Scope.use(caller), Effect.provideContext(context))
  const fiber = yield* withTrigger(Effect.forkChild(program))
  const inject = {
    interrupt: Fiber.interrupt(fiber),
    closeCaller: Effect.suspend(() => Scope.close(caller, Exit.interrupt())),
    closeService: Effect.suspend(() => Scope.close(service, Exit.void)),
  }[fault]
  const injector = yield* Effect.forkChild(Effect.andThen(Deferred.await(reached), inject), { startImmediately: true })
  trigger.isCounting = true
  const exit = yield* Fiber.await(fiber)
  trigger.isCounting = false
  if (trigger.hasFired) yield* Fiber.join(injector)

  // A program that fails without any fault has probably never reached what it was meant to test.
  const unexpected = !trigger.hasFired && options.check === undefined
  // A release cannot fail, so one that needs the closed service has no other way to say so than to die.
  const hasClosed = trigger.hasFired && fault === "closeService"
  const isDefect = (reason: Cause.Reason<E>): boolean =>
    Cause.isDieReason(reason) && !(hasClosed && isFromClosing(reason.defect))
  if (Exit.isFailure(exit) && (unexpected || exit.cause.reasons.some(isDefect)))
    return yield* Effect.fail(Cause.pretty(exit.cause))
  const jobs = Context.getOption(context, Jobs)
  const [problem] = Option.isSome(jobs) ? yield* ownershipFaults(jobs.value) : []
  if (problem !== undefined) return yield* Effect.fail(problem)
  yield* Effect.provideContext(options.check?.({ fault, step, struck: trigger.hasFired, exit }) ?? Effect.void, context)
  return trigger.hasFired
}, Effect.scoped)

/** Fails if the run takes too long. A hung run cannot be interrupted either, so its fiber is left behind. */
const unlessHung = <A, E>(run: Effect.Effect<A, E>, millis: number): Effect.Effect<A, E | string> =>
  Effect.flatMap(Effect.forkDetach(run), (fiber) => {
    const hung = Effect.andThen(realTime.sleep(millis), Effect.fail(`it hung for ${millis} ms`))
    return Effect.raceFirst(Fiber.join(fiber), hung).pipe(
      Effect.onInterrupt(() => Effect.raceFirst(Fiber.interrupt(fiber), realTime.sleep(millis))),
      Effect.onError(() => Effect.sync(() => fiber.interruptUnsafe())),
    )
  })

/**
 * Runs a program once for each fault at each step of the scheduler, and fails at the first run that hangs, dies, leaks,
 * orphans a job, stops one after its handoff, or fails your `check`. Gives the number of runs.
 *
 * @example
 * ```ts
 * sweep({ layer: makeFakeEngine().layer(), program: startDevServer })
 * ```
 */
export const sweep = Effect.fnUntraced(function* <A, E, R, LayerError, CheckError = never>(
  options: SweepOptions<A, E, R, LayerError, CheckError>,
): Effect.fn.Return<{ readonly runs: number }, SweepFailed> {
  let runs = 0
  for (const fault of options.faults ?? Fault.literals) {
    for (let step = 0, struck = true; struck; step++, runs++) {
      const run = unlessHung(leakCheck(runOnce(options, fault, step), options), options.hangsAfter ?? 20_000)
      const exit = yield* Effect.exit(run)
      if (Exit.isFailure(exit)) {
        const error = Cause.squash(exit.cause)
        const message = `With "${fault}" at step ${step}: ${error instanceof Error ? error.message : String(error)}`
        return yield* new SweepFailed({ fault, step, message })
      }
      struck = exit.value
    }
  }
  return { runs }
})
