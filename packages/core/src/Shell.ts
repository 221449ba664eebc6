import { Context, Effect, Layer, type Scope } from "effect"
import type { Job } from "./client/Job.ts"
import { annotateSpan, start, startCommand } from "./client/start.ts"
import type { Command } from "./command/Command.ts"
import { internals, type Jobs } from "./Jobs.ts"
import { type CommandFailed, commandFailure } from "./model/CommandFailed.ts"
import type { StartError, StopFailed } from "./model/errors.ts"
import type { CommandOptions } from "./model/options.ts"
import type { Result } from "./model/Result.ts"
import { invalid } from "./model/validate.ts"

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
    /** Starts a command, which belongs to the current scope until it is detached. Its stdin is open unless given. */
    readonly start: (command: Command, options?: CommandOptions) => Effect.Effect<Job, StartError, Scope.Scope>
  }
>()("effect-custody/Shell") {
  static readonly layer: Layer.Layer<Shell, never, Jobs> = Layer.effect(
    Shell,
    Effect.map(internals, (client) => {
      const { backend } = client
      const run = Effect.fnUntraced(function* (command: Command, options?: CommandOptions) {
        const job = yield* startCommand(client, { kind: "shell", attended: false }, command, options)
        return yield* Effect.onExit(backend.outcome(job), () => Effect.flatMap(backend.info(job), annotateSpan))
      })

      return {
        run: Effect.fn("Shell.run")(run, Effect.scoped),
        string: Effect.fn("Shell.string")(function* (command, options) {
          if (options?.stdio === "inherit")
            return yield* invalid("stdio", "string cannot read output that is inherited")
          const result = yield* run(command, options)
          const failure = commandFailure(result)
          if (failure !== undefined) return yield* failure
          return result.stdout.replace(result.pty ? /\r?\n$/ : /\n$/, "")
        }, Effect.scoped),
        start: Effect.fn("Shell.start")((command, options) => start(client, "shell", command, options)),
      }
    }),
  )
}
