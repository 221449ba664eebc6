import { Context, Effect, Exit, Fiber, type Layer, type Scope, Stream } from "./effect.ts"
import { isRedirected } from "./command/descriptors.ts"
import type { Job } from "./Job.ts"
import type { JobRef } from "./job/Backend.ts"
import { annotateSpan, start, startCommand } from "./job/handle/start.ts"
import type { Command } from "./command/pipeline.ts"
import { internals, type Jobs, onJobs } from "./Jobs.ts"
import { type CommandFailed, commandFailure } from "./model/CommandFailed.ts"
import type { InvalidOptions, OutputLost, StartError, StopFailed } from "./model/errors.ts"
import type { CommandOptions } from "./model/options.ts"
import type { Result } from "./model/Result.ts"
import { invalid } from "./model/validate.ts"

type StreamError = StartError | StopFailed | CommandFailed | OutputLost

const needStdout = (method: string, options: CommandOptions | undefined): Effect.Effect<void, InvalidOptions> => {
  if (options?.stdio === "inherit")
    return Effect.fail(invalid("stdio", `${method} cannot read output that is inherited`))
  return isRedirected(options?.stdout) ? Effect.fail(invalid("stdout", `${method} needs to read it`)) : Effect.void
}

/**
 * Runs commands. Interrupting a caller stops its command and all that the command started.
 *
 * @example
 * ```ts
 * const shell = yield* Shell
 * const tests = yield* shell.run("npm test", { timeout: "2 minutes" })
 * const head = yield* shell.string(["git", "rev-parse", "HEAD"])
 * ```
 */
export class Shell extends Context.Service<
  Shell,
  {
    /** Runs a command to its end. However it ends, that is a value. Its stdin is empty unless given. */
    readonly run: (command: Command, options?: CommandOptions) => Effect.Effect<Result, StartError | StopFailed>
    /** Gives a command's stdout without its final newline. Fails unless it exits with 0 and the output is whole. */
    readonly string: (
      command: Command,
      options?: CommandOptions,
    ) => Effect.Effect<string, StartError | StopFailed | CommandFailed>
    /** The lines of a command's stdout, as they come. It fails unless the command exits with 0. Leaving early stops it. */
    readonly lines: (command: Command, options?: CommandOptions) => Stream.Stream<string, StreamError>
    /** The same for its bytes. */
    readonly stream: (command: Command, options?: CommandOptions) => Stream.Stream<Uint8Array, StreamError>
    /** Starts a command, which belongs to the current scope until it is detached. Its stdin is open unless given. */
    readonly start: (command: Command, options?: CommandOptions) => Effect.Effect<Job, StartError, Scope.Scope>
  }
>()("effect-custody/Shell") {
  static readonly layer: Layer.Layer<Shell, never, Jobs> = onJobs(
    Shell,
    Effect.map(internals, (jobs) => {
      const outcome = (job: JobRef): Effect.Effect<Result, StopFailed> =>
        Effect.onExit(job.call("outcome"), (exit) =>
          Exit.isSuccess(exit) ? annotateSpan(exit.value) : Effect.flatMap(job.call("info"), annotateSpan),
        )

      /** Starts a command whose stdout is the caller's data. `verdict` fails unless that is a whole success. */
      const forStdout = Effect.fnUntraced(function* (
        gives: "string" | "lines" | "stream",
        command: Command,
        options: CommandOptions | undefined,
      ) {
        yield* needStdout(gives, options)
        let callbackFailure: string | undefined
        const onFailure = (message: string): void => void (callbackFailure ??= message)
        const job = yield* startCommand(jobs, { kind: "shell", gives }, command, options, onFailure)
        const verdict = Effect.flatMap(
          outcome(job),
          (result): Effect.Effect<Result, CommandFailed> =>
            commandFailure(result, { isStreamed: gives !== "string", callbackFailure }) ?? Effect.succeed(result),
        )
        return { job, verdict }
      })

      const streamed = <A>(
        method: "lines" | "stream",
        read: (job: JobRef) => Stream.Stream<A, OutputLost>,
      ): ((command: Command, options?: CommandOptions) => Stream.Stream<A, StreamError>) => {
        const open = Effect.fnUntraced(function* (command: Command, options: CommandOptions | undefined) {
          const { job, verdict } = yield* forStdout(method, command, options)
          // It is asked for at once, since a stop that fails ends the stream, and only those who wait by then hear of it.
          const judging = yield* Effect.forkScoped(verdict, { startImmediately: true })
          return Stream.concat(read(job), Stream.fromEffectDrain(Fiber.join(judging)))
        })
        return (command, options) => Stream.withSpan(Stream.unwrap(open(command, options)), `Shell.${method}`)
      }

      return {
        run: Effect.fn("Shell.run")(function* (command, options) {
          return yield* outcome(yield* startCommand(jobs, { kind: "shell", gives: "result" }, command, options))
        }, Effect.scoped),
        string: Effect.fn("Shell.string")(function* (command, options) {
          const { job, verdict } = yield* forStdout("string", command, options)
          const result = yield* verdict
          yield* Effect.ignore(job.call("discardLog"))
          return result.stdout.replace(result.pty || process.platform === "win32" ? /\r?\n$/ : /\n$/, "")
        }, Effect.scoped),
        lines: streamed("lines", (job) => Stream.map(job.call("stdoutLines"), ({ text }) => text)),
        stream: streamed("stream", (job) => job.call("stdout")),
        start: Effect.fn("Shell.start")((command, options) => start(jobs, "shell", command, options)),
      }
    }),
  )
}
