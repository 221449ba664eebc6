// Starts a command's stages, connects them, and gives the handle. A single command is a pipeline of one.
import { Array as Arr, Cause, Deferred, Effect, Exit, Fiber, Scope, Sink, Stream } from "../effect.ts"
import { type ChildProcess, ChildProcessSpawner as Spawner } from "effect/process"
import type { LocalInternals } from "../Jobs.ts"
import type { SpawnerError } from "./failures.ts"
import { makeStagePipe, type StagePipe } from "./StagePipe.ts"
import { Process, type ProcessExit } from "./Process.ts"
import {
  type Bytes,
  type CommandStage,
  configsOf,
  type FdConfig,
  killDelayOf,
  pipeableFd,
  requestOf,
  stagesOf,
} from "./stages.ts"

/** What the stages of one command share. */
interface SharedByStages {
  /** The first failure of an input stream, or of a sink that runs in the background. */
  readonly failure: Deferred.Deferred<never, SpawnerError>
  readonly feeders: Array<Fiber.Fiber<unknown>>
  readonly sinks: Array<Fiber.Fiber<unknown>>
}

const startStage = Effect.fnUntraced(function* (
  jobs: LocalInternals,
  { failure, feeders, sinks }: SharedByStages,
  stage: CommandStage,
  upstream: Bytes | StagePipe,
  next: CommandStage | undefined,
): Effect.fn.Return<RunningStage & { readonly pipe: StagePipe | undefined }, SpawnerError, Scope.Scope> {
  const configs = configsOf(stage, Stream.isStream(upstream) ? upstream : undefined)
  const pipedFd = next && pipeableFd(stage, next)
  const pipe = pipedFd === undefined ? undefined : yield* makeStagePipe(jobs)
  let request = yield* requestOf(stage.command, configs)
  if (!Stream.isStream(upstream)) request = upstream.into(request)
  if (pipe && pipedFd) request = pipe.from(request, pipedFd)
  const process = yield* Process.start(jobs, request)
  const running = { process, configs, pipe }
  for (const [fd, { kind, source, sink }] of configs.entries()) {
    if (source !== undefined) {
      const watched = Stream.tapCause(source, (cause) => Deferred.failCause(failure, cause))
      // A program need not read all of its input.
      feeders.push(yield* Effect.forkScoped(Effect.exit(Stream.run(watched, input(running, fd)))))
    }
    // An output that does not go to the next stage is consumed here, since nobody else can and a full pipe would block.
    if ((kind === "output" || kind === "duplex") && stage.downstreamFds?.includes(fd) === false) {
      const consume = sink === undefined ? Effect.void : Stream.run(rawOutput(process, fd), sink)
      const reported = Effect.catchCause(consume, (cause) => Deferred.failCause(failure, cause))
      sinks.push(yield* Effect.forkScoped(Effect.andThen(reported, process.discard(fd))))
    }
  }
  return running
})

const merged = (running: RunningStage, fds: ReadonlyArray<number>): Bytes =>
  fds.map((fd) => output(running, fd)).reduce((left, right) => Stream.merge(left, right))

/**
 * The last stage's ending. If an input stream or a sink has failed, this fails with that error at once, since the
 * output is not whole.
 */
const endingOf = (
  { failure, feeders, sinks }: SharedByStages,
  last: Process,
): Effect.Effect<ProcessExit, SpawnerError> => {
  if (feeders.length + sinks.length === 0) return last.ending
  const firstAnswer = Deferred.makeUnsafe<ProcessExit, SpawnerError>()
  const decide = Effect.raceFirst(Deferred.await(failure), Effect.tap(last.ending, Fiber.awaitAll(sinks))).pipe(
    Effect.filterOrElse(
      () => !Deferred.isDoneUnsafe(failure),
      () => Deferred.await(failure),
    ),
  )
  // Every later call gets the same answer as the first.
  return Effect.exit(decide).pipe(
    Effect.flatMap((exit) => Deferred.done(firstAnswer, exit)),
    Effect.andThen(Deferred.await(firstAnswer)),
  )
}

const toStatus = (ending: ProcessExit): Spawner.ExitStatus =>
  ending._tag === "Exited"
    ? { _tag: "Exited", code: Spawner.ExitCode(ending.exitCode) }
    : { _tag: "Signaled", signal: ending.signal as ChildProcess.Signal }

const handleOf = (
  pipeline: SharedByStages,
  stages: Arr.NonEmptyReadonlyArray<RunningStage>,
): Spawner.ChildProcessHandle => {
  const last = Arr.lastNonEmpty(stages)
  const { process } = last
  const processes = stages.map((stage) => stage.process)
  const ending = Effect.tap(
    endingOf(pipeline, process),
    Effect.forEach(processes.slice(0, -1), ({ failIfCutShort }) => failIfCutShort),
  )
  const each = (act: (process: Process) => Effect.Effect<void>): Effect.Effect<void> =>
    Effect.forEach(processes, act, { concurrency: "unbounded", discard: true })

  return Spawner.makeHandle({
    pid: Spawner.ProcessId(process.pid),
    exitStatus: Effect.map(ending, toStatus),
    exitCode: Effect.flatMap(ending, (how) => Effect.map(process.codeOf(how), Spawner.ExitCode)),
    isRunning: process.isRunning,
    kill: ({ killSignal, forceKillAfter } = {}) =>
      Effect.flatMap(killDelayOf(forceKillAfter, "kill"), (grace) => Process.killAll(processes, killSignal, grace)),
    stdin: input(stages[0], 0),
    stdout: output(last, 1),
    stderr: output(last, 2),
    all: merged(last, [1, 2]),
    getInputFd: (fd) => (fd > 2 ? input(last, fd) : Sink.drain),
    getOutputFd: (fd) => (fd > 2 ? output(last, fd) : Stream.empty),
    unref: Effect.as(
      each(({ unref }) => unref),
      each(({ reref }) => reref),
    ),
  })
}

const startAll = Effect.fnUntraced(function* (
  jobs: LocalInternals,
  [first, ...rest]: Arr.NonEmptyReadonlyArray<CommandStage>,
): Effect.fn.Return<Spawner.ChildProcessHandle, SpawnerError, Scope.Scope> {
  const pipeline: SharedByStages = { failure: Deferred.makeUnsafe(), feeders: [], sinks: [] }
  let last = yield* startStage(jobs, pipeline, first, Stream.empty, rest[0])
  const stages: Arr.NonEmptyArray<RunningStage> = [last]
  for (const [index, stage] of rest.entries()) {
    const upstream = last.pipe ?? merged(last, (rest[index - 1] ?? first).downstreamFds ?? [1])
    stages.push((last = yield* startStage(jobs, pipeline, stage, upstream, rest[index + 1])))
  }
  // This finalizer is added last so that it runs first. The stages then stop together, before their input is cut off.
  const isFed = (): boolean => rest.length > 0 || pipeline.feeders.some((feeder) => feeder.pollUnsafe() === undefined)
  if (isFed())
    yield* Effect.addFinalizer(() => (isFed() ? Process.beginStops(stages.map(({ process }) => process)) : Effect.void))
  return handleOf(pipeline, stages)
})

/** Starts a command. If a later stage of a pipeline cannot start, the earlier ones are stopped. */
export const spawn = (
  jobs: LocalInternals,
  command: ChildProcess.Command,
): Effect.Effect<Spawner.ChildProcessHandle, SpawnerError, Scope.Scope> => {
  const start = Effect.suspend(() => startAll(jobs, stagesOf(command)))
  if (command._tag === "StandardCommand") return start
  return Effect.flatMap(Effect.flatMap(Effect.scope, Scope.fork), (scope) =>
    Effect.onError(Scope.provide(start, scope), (cause) => Scope.close(scope, Exit.failCause(cause))),
  )
}

/** A started stage. */
export interface RunningStage {
  readonly process: Process
  readonly configs: ReadonlyArray<FdConfig>
}

/** A descriptor's bytes as they were written. Each chunk goes to only one reader. */
const rawOutput = (process: Process, fd: number): Bytes =>
  Stream.fromPull(
    Effect.succeed(
      Effect.flatMap(process.read(fd), (chunks) =>
        Arr.isReadonlyArrayNonEmpty(chunks) ? Effect.succeed(chunks) : Cause.done(),
      ),
    ),
  )

/** A descriptor's bytes, passed through its sink if it has one. */
const output = ({ process, configs }: RunningStage, fd: number): Bytes => {
  const sink = configs[fd]?.sink
  return sink === undefined ? rawOutput(process, fd) : Stream.transduce(rawOutput(process, fd), sink)
}

/** A sink that writes to the descriptor. However it ends, it closes the descriptor, unless `endOnDone` is false. */
const input = ({ process, configs }: RunningStage, fd: number): Sink.Sink<void, Uint8Array, never, SpawnerError> => {
  const { endOnDone = true, encoding = "utf-8" } = configs[fd] ?? {}
  const encode = (chunk: Uint8Array | string): Uint8Array =>
    typeof chunk === "string" ? Buffer.from(chunk, encoding) : chunk
  const sink = Sink.forEachArray((chunks: ReadonlyArray<Uint8Array>) => process.write(fd, chunks.map(encode)))
  return endOnDone ? Sink.ensuring(sink, process.end(fd)) : sink
}
