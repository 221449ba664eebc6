// Starts a command's stages, connects them, and gives the handle. A single command is a pipeline of one.
import { Array as Arr, Deferred, Effect, Exit, Fiber, Scope, Sink, Stream } from "effect"
import { type ChildProcess, ChildProcessSpawner as Spawner } from "effect/process"
import type { Internals } from "../Jobs.ts"
import type { Failure } from "./failures.ts"
import { type Joint, makeJoint } from "./Joint.ts"
import { type Ending, Process } from "./Process.ts"
import { type Bytes, joinableFd, killDelayOf, portsOf, requestOf, type Stage, stagesOf } from "./stages.ts"
import { input, output, rawOutput, type Running } from "./streams.ts"

/** What the stages of one command share. */
interface Pipeline {
  /** The first failure of an input stream, or of a sink that runs in the background. */
  readonly failure: Deferred.Deferred<never, Failure>
  readonly feeders: Array<Fiber.Fiber<unknown>>
  readonly sinks: Array<Fiber.Fiber<unknown>>
}

const startStage = Effect.fnUntraced(function* (
  jobs: Internals,
  { failure, feeders, sinks }: Pipeline,
  stage: Stage,
  upstream: Bytes | Joint,
  next: Stage | undefined,
): Effect.fn.Return<Running & { readonly joint: Joint | undefined }, Failure, Scope.Scope> {
  const ports = portsOf(stage, Stream.isStream(upstream) ? upstream : undefined)
  const joinedFd = next && joinableFd(stage, next)
  const joint = joinedFd === undefined ? undefined : yield* makeJoint(jobs)
  let request = yield* requestOf(stage.command, ports)
  if (!Stream.isStream(upstream)) request = upstream.into(request)
  if (joint && joinedFd) request = joint.from(request, joinedFd)
  const process = yield* Process.start(jobs, request)
  const running = { process, ports, joint }
  for (const [fd, { kind, source, sink }] of ports.entries()) {
    if (source !== undefined) {
      const watched = Stream.tapCause(source, (cause) => Deferred.failCause(failure, cause))
      // A program need not read all of its input.
      feeders.push(yield* Effect.forkScoped(Effect.exit(Stream.run(watched, input(running, fd)))))
    }
    // The handle cannot reach an output that is not forwarded, and a full pipe would block the stage.
    if ((kind === "output" || kind === "duplex") && stage.forwarded?.includes(fd) === false) {
      const consume = sink === undefined ? Effect.void : Stream.run(rawOutput(process, fd), sink)
      const reported = Effect.catchCause(consume, (cause) => Deferred.failCause(failure, cause))
      sinks.push(yield* Effect.forkScoped(Effect.andThen(reported, process.discard(fd))))
    }
  }
  return running
})

const merged = (running: Running, fds: ReadonlyArray<number>): Bytes =>
  fds.map((fd) => output(running, fd)).reduce((left, right) => Stream.merge(left, right))

/**
 * The last stage's ending. If an input stream or a sink has failed, this fails with that error at once, since the
 * output is not whole.
 */
const endingOf = ({ failure, feeders, sinks }: Pipeline, last: Process): Effect.Effect<Ending, Failure> => {
  if (feeders.length + sinks.length === 0) return last.ending
  const verdict = Deferred.makeUnsafe<Ending, Failure>()
  const decide = Effect.raceFirst(Deferred.await(failure), Effect.tap(last.ending, Fiber.awaitAll(sinks))).pipe(
    Effect.filterOrElse(
      () => !Deferred.isDoneUnsafe(failure),
      () => Deferred.await(failure),
    ),
  )
  // The first answer stands.
  return Effect.exit(decide).pipe(
    Effect.flatMap((exit) => Deferred.done(verdict, exit)),
    Effect.andThen(Deferred.await(verdict)),
  )
}

const toStatus = (ending: Ending): Spawner.ExitStatus =>
  ending._tag === "Exited"
    ? { _tag: "Exited", code: Spawner.ExitCode(ending.exitCode) }
    : { _tag: "Signaled", signal: ending.signal as ChildProcess.Signal }

const handleOf = (pipeline: Pipeline, stages: Arr.NonEmptyReadonlyArray<Running>): Spawner.ChildProcessHandle => {
  const last = Arr.lastNonEmpty(stages)
  const { process } = last
  const processes = stages.map((stage) => stage.process)
  const ending = Effect.tap(
    endingOf(pipeline, process),
    Effect.forEach(processes.slice(0, -1), ({ checkWhole }) => checkWhole),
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
  jobs: Internals,
  [first, ...rest]: Arr.NonEmptyReadonlyArray<Stage>,
): Effect.fn.Return<Spawner.ChildProcessHandle, Failure, Scope.Scope> {
  const pipeline: Pipeline = { failure: Deferred.makeUnsafe(), feeders: [], sinks: [] }
  let last = yield* startStage(jobs, pipeline, first, Stream.empty, rest[0])
  const stages: Arr.NonEmptyArray<Running> = [last]
  for (const [index, stage] of rest.entries()) {
    const upstream = last.joint ?? merged(last, (rest[index - 1] ?? first).forwarded ?? [1])
    stages.push((last = yield* startStage(jobs, pipeline, stage, upstream, rest[index + 1])))
  }
  // Added last, so that it runs first: the stages then stop together, and before their input is cut short.
  const isFed = (): boolean => rest.length > 0 || pipeline.feeders.some((feeder) => feeder.pollUnsafe() === undefined)
  if (isFed())
    yield* Effect.addFinalizer(() => (isFed() ? Process.abandonAll(stages.map(({ process }) => process)) : Effect.void))
  return handleOf(pipeline, stages)
})

/** A pipeline that cannot be completed leaves none of its stages running. */
export const spawn = (
  jobs: Internals,
  command: ChildProcess.Command,
): Effect.Effect<Spawner.ChildProcessHandle, Failure, Scope.Scope> => {
  const start = Effect.suspend(() => startAll(jobs, stagesOf(command)))
  if (command._tag === "StandardCommand") return start
  return Effect.flatMap(Effect.flatMap(Effect.scope, Scope.fork), (scope) =>
    Effect.onError(Scope.provide(start, scope), (cause) => Scope.close(scope, Exit.failCause(cause))),
  )
}
