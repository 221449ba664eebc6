import { Context, Effect, Fiber, type Layer, Stream } from "./effect.ts"
import { isRedirected } from "./command/descriptors.ts"
import type { Command } from "./command/pipeline.ts"
import type { JobRef } from "./job/Backend.ts"
import { plainRunner, type Runner } from "./job/handle/Runner.ts"
import { folderOf, openSession, type SessionRunner } from "./job/handle/session.ts"
import { type Start, starting } from "./job/handle/start.ts"
import { internals, type Jobs, onJobs } from "./Jobs.ts"
import { type CommandFailed, wholeSuccess } from "./model/CommandFailed.ts"
import type { OutputLost, StartError, StopFailed } from "./model/errors.ts"
import type { CommandOptions, ShellDefaults } from "./model/options.ts"
import type { Exited, Result } from "./model/Result.ts"
import { invalid } from "./model/validate.ts"

type CommandError = StartError | StopFailed | CommandFailed

/** The methods of `Shell`. */
export interface ShellService {
  /** Runs a command to its end, and fails unless it exits with 0. Its stdin is empty unless given. */
  readonly exec: (command: Command, options?: CommandOptions) => Effect.Effect<Exited, CommandError>
  /** The same, but however the command ends, that is a value. */
  readonly run: (command: Command, options?: CommandOptions) => Effect.Effect<Result, StartError | StopFailed>
  /** Gives a command's stdout without its final newline. Fails unless it exits with 0 and the output is whole. */
  readonly string: (command: Command, options?: CommandOptions) => Effect.Effect<string, CommandError>
  /** The lines of a command's stdout, as they come. It fails unless the command exits with 0. Leaving early stops it. */
  readonly lines: (command: Command, options?: CommandOptions) => Stream.Stream<string, CommandError | OutputLost>
  /** The same for its bytes. */
  readonly stream: (command: Command, options?: CommandOptions) => Stream.Stream<Uint8Array, CommandError | OutputLost>
  /** Starts a command, which belongs to the current scope until it is detached. Its stdin is open unless given. */
  readonly start: Start
  /** Gives a Shell whose commands have these defaults. */
  readonly with: (defaults: ShellDefaults) => ShellService
  /** Gives a Shell whose commands share the state of a bash, and have these defaults. It needs no closing. */
  readonly session: (defaults?: ShellDefaults) => Effect.Effect<Session, StartError>
}

/**
 * A Shell that carries the folder, variables, functions, aliases and options from each command to the next. Each command
 * is still a job of its own.
 */
export interface Session extends ShellService {
  /** The folder that the session is in. */
  readonly cwd: Effect.Effect<string>
  /** Gives the same session, with these defaults. */
  readonly with: (defaults: ShellDefaults) => Session
}

const makeShell = (runner: Runner): ShellService => {
  /** Starts a command. `verdict` fails unless that is a whole success. */
  const judged = Effect.fnUntraced(function* (
    gives: "result" | "string" | "lines" | "stream",
    command: Command,
    options: CommandOptions | undefined,
  ) {
    if (gives !== "result" && isRedirected(options?.stdout))
      return yield* invalid("stdout", `${gives} needs to read it`)
    let callbackFailure: string | undefined
    const onCallbackFailure = (message: string): void => void (callbackFailure ??= message)
    const { job, outcome } = yield* runner.start({ kind: "shell", gives, onCallbackFailure }, command, options)
    const verdict = Effect.flatMap(outcome, (result) => wholeSuccess(result, { gives, callbackFailure }))
    return { job, verdict }
  })

  const whole = <A, E, R>(command: Effect.Effect<A, E, R>) => runner.inTurn(Effect.scoped(command), true)

  const streamed = <A>(
    method: "lines" | "stream",
    read: (job: JobRef) => Stream.Stream<A, OutputLost>,
  ): ((command: Command, options?: CommandOptions) => Stream.Stream<A, CommandError | OutputLost>) => {
    const open = Effect.fnUntraced(function* (command: Command, options: CommandOptions | undefined) {
      // Its reader may run other commands before it reads on, so it does not keep its turn.
      const { job, verdict } = yield* runner.inTurn(judged(method, command, options), false)
      // It is asked for at once, since a stop that fails ends the stream, and only those who wait by then hear of it.
      const judging = yield* Effect.forkScoped(verdict, { startImmediately: true })
      return Stream.concat(read(job), Stream.fromEffectDrain(Fiber.join(judging)))
    })
    return (command, options) => Stream.withSpan(Stream.unwrap(open(command, options)), `Shell.${method}`)
  }

  return {
    exec: Effect.fn("Shell.exec")(function* (command, options) {
      return yield* (yield* judged("result", command, options)).verdict
    }, whole),
    run: Effect.fn("Shell.run")(function* (command, options) {
      return yield* (yield* runner.start({ kind: "shell", gives: "result" }, command, options)).outcome
    }, whole),
    string: Effect.fn("Shell.string")(function* (command, options) {
      const { job, verdict } = yield* judged("string", command, options)
      const result = yield* verdict
      yield* Effect.ignore(job.call("discardLog"))
      return result.stdout.replace(result.pty || process.platform === "win32" ? /\r?\n$/ : /\n$/, "")
    }, whole),
    lines: streamed("lines", (job) => Stream.map(job.call("stdoutLines"), ({ text }) => text)),
    stream: streamed("stream", (job) => job.call("stdout")),
    start: starting(runner.backend, "shell", (...args) =>
      Effect.map(runner.inTurn(runner.start(...args), false), ({ job }) => job),
    ),
    with: (defaults) => makeShell(runner.with(defaults)),
    session: Effect.fn("Shell.session")((defaults = {}) => Effect.map(openSession(runner.with(defaults)), makeSession)),
  }
}

const makeSession = (runner: SessionRunner): Session => ({
  ...makeShell(runner),
  cwd: Effect.sync(() => folderOf(runner)),
  with: (defaults) => makeSession(runner.with(defaults)),
})

/**
 * Runs commands. Interrupting a caller stops its command and all that the command started.
 *
 * @example
 * ```ts
 * const shell = yield* Shell
 * yield* shell.exec("npm test", { echo: true, timeout: "2 minutes" })
 * const head = yield* shell.string(["git", "rev-parse", "HEAD"])
 * ```
 */
export class Shell extends Context.Service<Shell, ShellService>()("effect-custody/Shell") {
  static readonly layer: Layer.Layer<Shell, never, Jobs> = onJobs(
    Shell,
    Effect.map(internals, (jobs) =>
      makeShell(
        plainRunner(
          jobs.backend,
          Effect.sync(() => jobs.defaults),
        ),
      ),
    ),
  )
}
