// Starts a command's stages in one scope, and presents the last as the process.
import * as Command from "@effect/platform/Command"
import * as CommandExecutor from "@effect/platform/CommandExecutor"
import type { PlatformError } from "@effect/platform/Error"
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as Inspectable from "effect/Inspectable"
import * as Option from "effect/Option"
import * as Scope from "effect/Scope"
import * as Sink from "effect/Sink"
import * as Stream from "effect/Stream"
import type { Bridge, BridgedProcess, CommandScope, ProcessRequest } from "../../custody/src/spawner/bridge.ts"
import { finalizer, run } from "./tasks.ts"

type Bytes = Stream.Stream<Uint8Array, PlatformError>

const requestOf = (command: Command.StandardCommand, stdin: Command.CommandInput): ProcessRequest => ({
  program: command.command,
  args: command.args,
  shell: command.shell,
  cwd: Option.getOrUndefined(command.cwd),
  env: Object.fromEntries(command.env),
  extendEnv: command.extendEnv,
  fds: [stdin, command.stdout, command.stderr].map((form, fd) =>
    form === "inherit" ? fd : fd === 0 ? "input" : "output",
  ),
  session: "own",
  stopOnFailure: false,
})

const output = (child: BridgedProcess, fd: number): Bytes =>
  Stream.repeatEffectChunkOption(
    Effect.flatMap(Effect.asSomeError(run(child.read(fd))), (chunks) =>
      chunks.length === 0 ? Effect.fail(Option.none()) : Effect.succeed(Chunk.unsafeFromArray(chunks)),
    ),
  )

/** Node's streams take strings too, and untyped callers rely on it. */
const toBytes = (chunk: Uint8Array | string): Uint8Array => (typeof chunk === "string" ? Buffer.from(chunk) : chunk)

const input = (child: BridgedProcess): CommandExecutor.Process["stdin"] =>
  Sink.ensuring(
    Sink.forEachChunk((chunks: Chunk.Chunk<Uint8Array>) => run(child.write(Array.from(chunks, toBytes)))),
    finalizer(child.end),
  )

const startStage = (
  stages: CommandScope,
  command: Command.StandardCommand,
  stdin: Command.CommandInput,
  isLast: boolean,
): Effect.Effect<CommandExecutor.Process, PlatformError, Scope.Scope> =>
  Effect.gen(function* () {
    const child = yield* run(stages.start(requestOf(command, stdin), !isLast && command.stdout === "pipe"))
    if (typeof stdin !== "string" && !child.isPiped) {
      yield* Effect.forkScoped(Effect.interruptible(Stream.run(stdin, input(child))))
    }
    const pid = CommandExecutor.ProcessId(child.pid)
    return {
      ...Inspectable.BaseProto,
      [CommandExecutor.ProcessTypeId]: CommandExecutor.ProcessTypeId,
      toJSON: () => ({ _id: "@effect/platform/CommandExecutor/Process", pid }),
      pid,
      exitCode: Effect.map(run(child.exitCode), CommandExecutor.ExitCode),
      isRunning: run(child.isRunning),
      kill: (signal) => run(stages.kill(signal)),
      stdin: input(child),
      stdout:
        typeof command.stdout === "string" ? output(child, 1) : Stream.transduce(output(child, 1), command.stdout),
      stderr: output(child, 2),
    }
  })

const startAll = (
  service: Bridge,
  command: Command.Command,
): Effect.Effect<CommandExecutor.Process, PlatformError, Scope.Scope> =>
  Effect.gen(function* () {
    const stages = yield* Effect.acquireRelease(Effect.sync(service.openScope), ({ close }, exit) =>
      finalizer(close(Exit.isSuccess(exit))),
    )
    const [first, ...rest] = Command.flatten(command)
    let process = yield* startStage(stages, first, first.stdin, rest.length === 0)
    for (const [index, stage] of rest.entries()) {
      process = yield* startStage(stages, stage, process.stdout, index === rest.length - 1)
    }
    // Added last, so that it runs first: the stages then stop together, and before their input is cut short.
    yield* Effect.addFinalizer(() => finalizer(stages.beginStop))
    return process
  })

/** A start that fails or is interrupted cleans up at once, without waiting for the caller's scope. */
export const start = (
  service: Bridge,
  command: Command.Command,
): Effect.Effect<CommandExecutor.Process, PlatformError, Scope.Scope> =>
  Effect.uninterruptibleMask((restore) =>
    Effect.flatMap(
      Effect.flatMap(Effect.scope, (caller) => Scope.fork(caller, ExecutionStrategy.sequential)),
      (scope) =>
        Effect.onError(restore(Scope.extend(startAll(service, command), scope)), (cause) =>
          Scope.close(scope, Exit.failCause(cause)),
        ),
    ),
  )
