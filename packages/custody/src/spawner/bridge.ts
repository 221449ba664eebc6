// The same processes behind promises, for `effect-custody-platform`, whose callers run another version of Effect.
// Nothing that it takes or gives is a value of Effect 4's.
import { Effect, Exit, Layer, Logger, type LogLevel, Scope } from "../effect.ts"
import { type LocalInternals, Jobs, localInternals } from "../Jobs.ts"
import type { LayerOptions } from "../model/options.ts"
import { badArgument, type SpawnerError } from "./failures.ts"
import { makeStagePipe, type StagePipe } from "./StagePipe.ts"
import { Process } from "./Process.ts"
import type { ProcessRequest } from "./Request.ts"

export type { ProcessRequest }

export type Reason = SpawnerError["reason"]

export type TaskResult<A> = { readonly value: A } | { readonly reason: Reason }

/** An operation that begins when it is called. Aborting interrupts it, and only that or a defect makes it reject. */
export type Task<A> = (signal?: AbortSignal) => Promise<TaskResult<A>>

/** What `Process` offers, as tasks. */
export interface BridgedProcess {
  readonly pid: number
  /** Whether its stdin is a kernel pipe from the stage before. */
  readonly isPiped: boolean
  readonly exitCode: Task<number>
  readonly isRunning: Task<boolean>
  readonly read: (fd: number) => Task<ReadonlyArray<Uint8Array>>
  readonly write: (chunks: ReadonlyArray<Uint8Array>) => Task<void>
  readonly end: Task<void>
}

/** A scope for the stages of one command. */
export interface CommandScope {
  /** With `feedsNext`, its stdout goes to the next stage by a kernel pipe, if one can be had. */
  readonly start: (request: ProcessRequest, feedsNext: boolean) => Task<BridgedProcess>
  readonly kill: (signal: string | undefined) => Task<void>
  /** Begins the stop that `close` waits for. */
  readonly beginStop: Task<void>
  /** Daemons that the command has started are left running only if the scope has succeeded. */
  readonly close: (hasSucceeded: boolean) => Task<void>
}

/** The service behind one layer, with its table of jobs. */
export interface Bridge {
  readonly openScope: () => CommandScope
  readonly close: Task<void>
}

const task =
  <A>(effect: Effect.Effect<A, SpawnerError>): Task<A> =>
  (signal) =>
    Effect.runPromise(
      Effect.match(effect, { onSuccess: (value) => ({ value }), onFailure: ({ reason }) => ({ reason }) }),
      { signal },
    )

const bridged = (process: Process, isPiped: boolean): BridgedProcess => ({
  pid: process.pid,
  isPiped,
  exitCode: task(Effect.flatMap(process.ending, (ending) => process.codeOf(ending))),
  isRunning: task(process.isRunning),
  read: (fd) => task(process.read(fd)),
  write: (chunks) => task(process.write(0, chunks)),
  end: task(process.end(0)),
})

const makeCommandScope = (jobs: LocalInternals): CommandScope => {
  const scope = Scope.makeUnsafe()
  const stages: Array<Process> = []
  let pipe: StagePipe | undefined
  const start = Effect.fnUntraced(function* (request: ProcessRequest, feedsNext: boolean) {
    const before = pipe
    const joined = before?.into(request) ?? request
    pipe = feedsNext ? yield* makeStagePipe(jobs) : undefined
    const process = yield* Process.start(jobs, pipe?.from(joined, 1) ?? joined)
    stages.push(process)
    return bridged(process, before !== undefined)
  }, Scope.provide(scope))
  return {
    start: (request, feedsNext) => task(start(request, feedsNext)),
    kill: (signal) => task(Effect.suspend(() => Process.killAll(stages, signal))),
    beginStop: task(Effect.suspend(() => Process.beginStops(stages))),
    close: (hasSucceeded) =>
      task(Effect.suspend(() => Scope.close(scope, hasSucceeded ? Exit.void : Exit.interrupt()))),
  }
}

/** Opens the service. `log` receives its log messages, such as the processes that it could not end. */
export const open = (options: LayerOptions, log: (level: LogLevel.LogLevel, message: string) => void): Task<Bridge> =>
  task(
    Effect.suspend(() => {
      const scope = Scope.makeUnsafe()
      const close = Effect.suspend(() => Scope.close(scope, Exit.void))
      const logger = Logger.layer([Logger.make(({ logLevel, message }) => log(logLevel, String(message)))])
      return Layer.buildWithScope(Layer.provide(Jobs.layer(options), logger), scope).pipe(
        Effect.flatMap((context) => Effect.provideContext(localInternals, context)),
        Effect.map((jobs) => ({ openScope: () => makeCommandScope(jobs), close: task(close) })),
        Effect.mapError(({ message }) => badArgument(message, "layerWith")),
        Effect.onError(() => close),
      )
    }),
  )
