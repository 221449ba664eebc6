// The same processes behind promises, for `effect-custody-platform`, whose callers run another version of Effect.
// Nothing that it takes or gives is a value of Effect 4's.
import { Effect, Exit, Layer, Logger, type LogLevel, Scope } from "effect"
import { type Internals, Jobs, localInternals } from "../Jobs.ts"
import type { LayerOptions } from "../model/options.ts"
import { badArgument, type Failure } from "./failures.ts"
import { type Joint, makeJoint } from "./Joint.ts"
import { Process } from "./Process.ts"
import type { Request } from "./Request.ts"

export type { Request }

export type Reason = Failure["reason"]

export type Outcome<A> = { readonly value: A } | { readonly reason: Reason }

/** An operation that has not begun. Aborting interrupts it. It rejects only on that, or on a defect. */
export type Task<A> = (signal?: AbortSignal) => Promise<Outcome<A>>

/** What `Process` offers, as tasks. */
export interface Child {
  readonly pid: number
  /** Whether a kernel pipe brings it the output of the stage before. */
  readonly isJoined: boolean
  readonly exitCode: Task<number>
  readonly isRunning: Task<boolean>
  readonly read: (fd: number) => Task<ReadonlyArray<Uint8Array>>
  readonly write: (chunks: ReadonlyArray<Uint8Array>) => Task<void>
  readonly end: Task<void>
}

/** A scope for the stages of one command. */
export interface Lease {
  /** With `feedsNext`, its stdout goes to the next stage by a kernel pipe, if one can be had. */
  readonly start: (request: Request, feedsNext: boolean) => Task<Child>
  readonly kill: (signal: string | undefined) => Task<void>
  /** Begins the stop that `close` waits for. */
  readonly abandon: Task<void>
  /** Only a scope that has succeeded leaves the daemons running that its command has started. */
  readonly close: (hasSucceeded: boolean) => Task<void>
}

/** One table of jobs. */
export interface Service {
  readonly lease: () => Lease
  readonly close: Task<void>
}

const task =
  <A>(effect: Effect.Effect<A, Failure>): Task<A> =>
  (signal) =>
    Effect.runPromise(
      Effect.match(effect, { onSuccess: (value) => ({ value }), onFailure: ({ reason }) => ({ reason }) }),
      { signal },
    )

const childOf = (process: Process, isJoined: boolean): Child => ({
  pid: process.pid,
  isJoined,
  exitCode: task(Effect.flatMap(process.ending, (ending) => process.codeOf(ending))),
  isRunning: task(process.isRunning),
  read: (fd) => task(process.read(fd)),
  write: (chunks) => task(process.write(0, chunks)),
  end: task(process.end(0)),
})

const leaseOn = (jobs: Internals): Lease => {
  const scope = Scope.makeUnsafe()
  const stages: Array<Process> = []
  let joint: Joint | undefined
  const start = Effect.fnUntraced(function* (request: Request, feedsNext: boolean) {
    const before = joint
    const joined = before?.into(request) ?? request
    joint = feedsNext ? yield* makeJoint(jobs) : undefined
    const process = yield* Process.start(jobs, joint?.from(joined, 1) ?? joined)
    stages.push(process)
    return childOf(process, before !== undefined)
  }, Scope.provide(scope))
  return {
    start: (request, feedsNext) => task(start(request, feedsNext)),
    kill: (signal) => task(Effect.suspend(() => Process.killAll(stages, signal))),
    abandon: task(Effect.suspend(() => Process.abandonAll(stages))),
    close: (hasSucceeded) =>
      task(Effect.suspend(() => Scope.close(scope, hasSucceeded ? Exit.void : Exit.interrupt()))),
  }
}

/** `log` gets what the service has to say, such as the processes that it could not end. */
export const open = (options: LayerOptions, log: (level: LogLevel.LogLevel, message: string) => void): Task<Service> =>
  task(
    Effect.suspend(() => {
      const scope = Scope.makeUnsafe()
      const close = Effect.suspend(() => Scope.close(scope, Exit.void))
      const logger = Logger.layer([Logger.make(({ logLevel, message }) => log(logLevel, String(message)))])
      return Layer.buildWithScope(Layer.provide(Jobs.layer(options), logger), scope).pipe(
        Effect.flatMap((context) => Effect.provideContext(localInternals, context)),
        Effect.map((jobs) => ({ lease: () => leaseOn(jobs), close: task(close) })),
        Effect.mapError(({ message }) => badArgument(message, "layerWith")),
        Effect.onError(() => close),
      )
    }),
  )
