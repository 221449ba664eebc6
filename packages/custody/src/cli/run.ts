import { Console, Deferred, Duration, Effect, Redacted, Schema, Stream } from "../effect.ts"
import { Argument, Command, Flag } from "effect/cli"
import type { Job } from "../Job.ts"
import { localInternals } from "../Jobs.ts"
import { layer } from "../layer.ts"
import type { OutputChunk } from "../model/reading.ts"
import { Result } from "../model/Result.ts"
import { statusForSignal } from "../model/signals.ts"
import { Shell } from "../Shell.ts"
import type { StartError, StopFailed } from "../model/errors.ts"
import { connectionFor } from "./connection.ts"
import { complain, exitWith, warn } from "./exit.ts"
import { duration, engine, json, maybe, secretEnv, signal, size, text, toggle } from "./flags.ts"
import { leaveTerminalModes, show, signals } from "./hostStreams.ts"
import { getsKeyboardSignals, isInBackground } from "./jobControl.ts"

const flags = {
  script: text("command", "SCRIPT", "A script for bash").pipe(Flag.withAlias("c"), maybe),
  argv: Argument.String("FILE ARGS").pipe(
    Argument.withDescription("A program and its arguments, run with no shell. All that follows FILE is its own"),
    Argument.variadic(),
  ),
  json,
  pty: toggle("pty", "Run on a new terminal"),
  timeout: duration("timeout", "Stop it after this long: 30, 500ms, 2m. 0 means never"),
  idleTimeout: duration("idle-timeout", "Stop it after this long without output"),
  grace: duration("grace", "The time between the stop signal and SIGKILL (default: 5s)"),
  stopSignal: signal("stop-signal", "What a stop begins with, such as INT or SIGINT (default: TERM)"),
  maxMemory: size("max-memory", "Stop it if all of its processes together hold more than this: 512M, 2G"),
  usage: toggle("usage", "Print its CPU time and peak memory on stderr"),
  leftovers: Flag.Literals("leftovers", ["stop", "release"]).pipe(
    Flag.withDescription("What becomes of processes that outlive it (default: stop)"),
    maybe,
  ),
  cwd: maybe(text("cwd", "FOLDER", "The working directory")),
  env: text("env", "NAME=VALUE", "Set a variable, or with a bare NAME unset it. Repeatable").pipe(Flag.atLeast(0)),
  secretEnv,
  encoding: maybe(text("encoding", "NAME", "The output's encoding, if it is not UTF-8")),
  logDir: maybe(text("log-dir", "FOLDER", "Keep the log as a file in this folder")),
  engine,
}

type RunFlags = Command.Command.Config.Infer<typeof flags>

// These are the statuses of `timeout(1)`.
const TIMED_OUT = 124
const OWN_FAILURE = 125
const NOT_EXECUTABLE = 126
const NOT_FOUND = 127

const statusOf = ({ exitCode, signal, stopReason }: Result, received: string | undefined): number => {
  if (stopReason === "timeout" || stopReason === "idle") return TIMED_OUT
  // This is the status of a process that the kernel kills for lack of memory.
  if (stopReason === "limit") return statusForSignal("SIGKILL")
  // A signal that came after the exit has still cut the output short.
  if (received !== undefined && received !== "SIGPIPE") return statusForSignal(received)
  const cause = signal ?? received
  return exitCode ?? (cause === undefined ? OWN_FAILURE : statusForSignal(cause))
}

const failureStatus = (error: StartError | StopFailed): number =>
  error._tag !== "SpawnError"
    ? OWN_FAILURE
    : ({ NotFound: NOT_FOUND, NotExecutable: NOT_EXECUTABLE }[String(error.reason)] ?? OWN_FAILURE)

const unlessZero = (timeout: Duration.Duration | undefined): Duration.Duration | undefined =>
  timeout !== undefined && Duration.isZero(timeout) ? undefined : timeout

const environmentFrom = ({ env, secretEnv }: RunFlags): Record<string, string | Redacted.Redacted | undefined> => {
  const given = Object.fromEntries(env.map((entry) => entry.split(/=(.*)/s, 2)))
  for (const name of secretEnv) given[name] = Redacted.make(given[name] ?? process.env[name])
  return given
}

const asJson = (result: Result): OutputChunk => ({
  stream: "stdout",
  data: Buffer.from(`${JSON.stringify(Schema.encodeSync(Result)(result), null, 2)}\n`),
})

const usageOf = ({ usage, duration }: Result): string => {
  const seconds = (time: Duration.Duration): string => `${Duration.toSeconds(time).toFixed(2)} s`
  if (usage === undefined) return `It took ${seconds(duration)}. Its CPU time and memory could not be measured.`
  return `It took ${seconds(duration)}, with ${seconds(usage.cpu)} of CPU and at most ${(usage.peakMemory / 2 ** 20).toFixed(1)} MiB.`
}

/** The first signal stops the job. Later ones are taken too, so that the CLI outlives the stop. */
const untilStopped = (job: Job, received: Deferred.Deferred<string>): Effect.Effect<Result, StopFailed> =>
  Effect.raceFirst(
    job.wait,
    Effect.andThen(Deferred.await(received), Effect.catchTag(job.stop(), "InvalidOptions", Effect.die)),
  )

const execute = Effect.fnUntraced(function* (options: RunFlags) {
  const shell = yield* Shell
  const { pty, json, cwd, grace, leftovers = "stop", encoding, stopSignal, maxMemory, logDir } = options
  const idleTimeout = unlessZero(options.idleTimeout)
  const seesOutput = [options.secretEnv[0], logDir, idleTimeout, encoding].some((flag) => flag !== undefined)
  const needsSession = (yield* localInternals).runtime.engine.name === "node"
  const connection = yield* connectionFor({ pty, json, seesOutput, needsSession, stopSignal })
  const sharesTerminal = connection.options.stdio === "inherit"

  // A program that shares our terminal gets the signals of Ctrl+C and Ctrl+\ as we do, and may well go on after them.
  const isForProgram = (name: NodeJS.Signals): boolean =>
    sharesTerminal && (name === "SIGINT" || name === "SIGQUIT") && getsKeyboardSignals()
  const received = yield* Deferred.make<string>()
  const listen = Stream.runForEach(signals(["SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP"]), (name) =>
    isForProgram(name) ? Effect.void : Deferred.succeed(received, name),
  )
  yield* Effect.forkScoped(listen, { startImmediately: true })

  // Output that cannot be written stops the job, as a closed pipe would. Any other cause is also reported.
  let writeFailure: string | undefined
  const write = (chunk: OutputChunk): Effect.Effect<void> =>
    Effect.catch(show(chunk), ({ code, message }) => {
      if (code !== "EPIPE") writeFailure ??= `Cannot write to ${chunk.stream}: ${message}.`
      return Effect.asVoid(Deferred.succeed(received, "SIGPIPE"))
    })

  // Nothing is shown before the terminal is ready for the keys and the answers that it may bring.
  const attending = yield* Deferred.make<void>()
  const job = yield* shell.start(options.script ?? options.argv, {
    ...connection.options,
    cwd,
    grace,
    leftovers,
    encoding,
    stopSignal,
    maxMemory,
    timeout: unlessZero(options.timeout),
    idleTimeout,
    env: { ...connection.options.env, ...environmentFrom(options) },
    // A log that spills would be gone by the time that anybody could read it.
    log: logDir !== undefined,
    onOutput: json || sharesTerminal ? undefined : (chunk) => Effect.andThen(Deferred.await(attending), write(chunk)),
  })
  const attend = Effect.forkScoped(connection.attend?.(job) ?? Effect.void, { startImmediately: true }).pipe(
    Effect.andThen(Deferred.succeed(attending, undefined)),
  )
  const result = yield* Effect.scoped(Effect.andThen(attend, untilStopped(job, received)))
  // A shell restores its terminal after a command that a signal has ended, but it sees us exit. So Node does that then.
  if (!sharesTerminal || (result.signal ?? result.raw?.signal) === undefined || isInBackground()) leaveTerminalModes()
  // A shell abandons a loop on Ctrl+C only if its command dies of it.
  if (connection.diedOfCtrlC?.(result) === true) process.once("exit", () => process.kill(process.pid, "SIGINT"))
  if (json) yield* write(asJson(result))
  else yield* Effect.forEach([...result.diagnostics, ...(result.error ? [result.error.message] : [])], warn)
  if (options.usage && !json) yield* warn(usageOf(result))
  if (writeFailure !== undefined) return yield* complain(writeFailure, OWN_FAILURE)
  yield* exitWith(statusOf(result, (yield* Deferred.isDone(received)) ? yield* Deferred.await(received) : undefined))
}, Effect.scoped)

export const run = Command.make("run", flags, (options) => {
  if ((options.script === undefined) === (options.argv.length === 0)) {
    return complain("Give either -c SCRIPT, or -- FILE ARGS.", OWN_FAILURE)
  }
  const unset = options.secretEnv.find(
    (name) => !(name in process.env) && !options.env.some((entry) => entry.startsWith(`${name}=`)),
  )
  if (unset !== undefined) return complain(`--secret-env names ${unset}, which is not set.`, OWN_FAILURE)
  return execute(options).pipe(
    Effect.provide(layer({ engine: options.engine, logDir: options.logDir })),
    Effect.catch((error) => {
      const { _tag, message } = error
      const failed = { status: "failed", error: { reason: "reason" in error ? error.reason : _tag, message } }
      return Effect.andThen(
        options.json ? Console.log(JSON.stringify(failed, null, 2)) : Effect.void,
        complain(message, failureStatus(error)),
      )
    }),
  )
}).pipe(
  Command.withDescription(
    "Run a command, and leave nothing of it behind. Exits with its code, 128+N for signal N, 124 on a timeout, 137 over its memory, " +
      "125 on trouble, 126 if it cannot be run, or 127 if it is not found.",
  ),
  Command.withShortDescription("Run a command, and leave nothing of it behind"),
)
