// Turns a request for a process, from either version of Effect, into a job.
import { accessSync } from "node:fs"
import { resolve } from "node:path"
import { Effect, Predicate, Redacted, type Scope } from "../effect.ts"
import { showArgv } from "../command/Command.ts"
import type { Argv } from "../model/Spec.ts"
import { resolveFromHost } from "../command/environment.ts"
import { reveal, type Secret } from "../model/options.ts"
import { isSystemString } from "../model/validate.ts"
import type { Pipes } from "../engine/Engine.ts"
import { errnoFrom } from "../model/errno.ts"
import { isSignal } from "../model/signals.ts"
import { setVariable } from "../model/variables.ts"
import type { Plan } from "../model/Plan.ts"
import { type Defaults, graceOf, lingerOf, wrapped } from "../command/planFor.ts"
import { isCmd } from "../engine/windowsCommand/commandLine.ts"
import { which } from "../engine/locate.ts"
import { type Started, startJob } from "../job/ownership/start.ts"
import type { LocalInternals } from "../Jobs.ts"
import type { LaunchError } from "../model/errors.ts"
import { Secrets } from "../output/redact/Secrets.ts"
import { badArgument, type SpawnerError, systemFailure } from "./failures.ts"

/** One process. The fields mean what they do to `child_process.spawn`. */
export interface ProcessRequest extends Omit<Pipes, "_tag"> {
  readonly program: string
  readonly args: ReadonlyArray<Secret>
  readonly shell: boolean | string
  readonly cwd: string | undefined
  readonly env: Readonly<Record<string, Secret | undefined>>
  readonly extendEnv: boolean
  /** What a stop begins with, unless `kill` names another. */
  readonly killSignal?: string | undefined
  /** The milliseconds between that signal and SIGKILL. */
  readonly grace?: number | undefined
  /** Whether an exit code other than 0 stops the rest of the tree. */
  readonly stopOnFailure: boolean
  /** The kernel pipe to the next stage, as `/proc` names it, if one of `fds` is that. */
  readonly pipeToNext?: string | undefined
}

/** The errno for a path that cannot be reached, or `undefined` if it can. */
const accessError = (path: string): string | undefined => errnoFrom(() => accessSync(path))

/** Names the first string that no system call would accept. It never repeats the value, which may be a secret. */
const invalidString = ({ program, args, shell, cwd, env }: ProcessRequest): string | undefined => {
  if (!isSystemString(program)) return "The command"
  if (!Predicate.isBoolean(shell) && !isSystemString(shell)) return "The shell"
  if (cwd !== undefined && !isSystemString(cwd)) return "The working directory"
  const index = args.findIndex((arg) => !isSystemString(reveal(arg)))
  if (index >= 0) return `Argument ${index + 1}`
  const variable = Object.entries(env).find(([name, value = ""]) => !isSystemString(name + reveal(value)))
  return variable && `The environment variable ${variable[0]}`
}

const argvOf = ({ program, args, shell }: ProcessRequest): Argv => {
  const words: Argv = [program, ...args.map(reveal)]
  if (shell === false || shell === "") return words
  const usual = process.platform === "win32" ? (process.env.ComSpec ?? "cmd.exe") : "/bin/sh"
  const file = shell === true ? usual : shell
  const flags = isCmd(file) ? ["/d", "/s", "/c"] : ["-c"]
  return [file, ...flags, words.join(" ")]
}

const environmentOf = (request: ProcessRequest): Record<string, string> => {
  const env: Record<string, string> = {}
  if (request.extendEnv) for (const name of Object.keys(process.env)) env[name] = process.env[name] ?? ""
  for (const [name, value] of Object.entries(request.env))
    setVariable(env, name, value === undefined ? value : reveal(value))
  return env
}

/** The layer's defaults apply only to options that Effect's own interfaces do not have. */
const planOf = Effect.fnUntraced(function* (
  defaults: Defaults,
  request: ProcessRequest,
): Effect.fn.Return<Plan, SpawnerError> {
  const problem = invalidString(request)
  if (problem !== undefined) return yield* badArgument(`${problem} must be a string without a NUL character`)
  const { program, args, fds, session } = request
  const hidden = [...args, ...Object.values(request.env)].filter((value) => Redacted.isRedacted(value))
  const secrets = yield* Effect.catch(defaults.secrets.including(hidden.map(reveal)), ({ message }) =>
    badArgument(message),
  )
  const redact = (text: string): string => secrets.redact(text)
  const command = [program, ...args]
    .map((word) => (Redacted.isRedacted(word) ? "<redacted>" : showArgv([word], redact)))
    .join(" ")
  if (program === "") return yield* systemFailure("spawn", command, "The command is empty")

  const errno = request.cwd === undefined ? undefined : accessError(request.cwd)
  if (errno !== undefined) {
    const description = `The working directory of ${command} cannot be reached (${errno})`
    return yield* systemFailure("access", redact(request.cwd ?? ""), description, errno, "access")
  }

  const { options } = defaults
  const cwd = yield* Effect.mapError(resolveFromHost(request.cwd ?? "."), ({ message, code }) =>
    systemFailure("spawn", command, message, code),
  )
  const argv = yield* Effect.mapError(wrapped(argvOf(request), cwd, options.wrap, secrets), ({ message }) =>
    badArgument(message),
  )
  return {
    kind: "shell",
    command,
    spec: {
      argv,
      cwd,
      env: environmentOf(request),
      io: { _tag: "Pipes", fds, session },
      grace: request.grace ?? graceOf(options),
      stopSignal: isSignal(request.killSignal) ? request.killSignal : undefined,
      maxMemory: options.maxMemory,
      uid: options.uid,
      gid: options.gid,
    },
    secrets: secrets.values,
    stopOrder: "together",
    linger: lingerOf(options),
    leftovers: options.leftovers === "stop" ? "stop" : "auto",
    log: "memory",
    raw: {
      endsAfterLinger: options.linger !== undefined,
      stopOnFailure: request.stopOnFailure,
      pipeToNext: request.pipeToNext,
    },
  }
})

const errnoFor = (error: LaunchError, { argv: [program], cwd }: Plan["spec"]): string | undefined => {
  if (error._tag !== "SpawnError") return undefined
  if (error.reason === "TimedOut") return "ETIMEDOUT"
  // The engines report ENOENT for any path that cannot be resolved, whereas Node tells ENOTDIR and ELOOP apart.
  const exact = error.reason === "NotFound" && program.includes("/") ? accessError(resolve(cwd, program)) : undefined
  return exact ?? error.code
}

/** Like `execvp`, which Node calls, this hands an executable without a `#!` line to `sh`. */
const throughSh = ({ spec, ...plan }: Plan): Plan => {
  const [program, ...args] = spec.argv
  return { ...plan, spec: { ...spec, argv: ["/bin/sh", which(program, spec.cwd, spec.env.PATH) ?? program, ...args] } }
}

/** Starts a job that belongs to the scope, and words a failure as `child_process.spawn` would. */
export const launch = (
  { runtime, defaults }: LocalInternals,
  request: ProcessRequest,
): Effect.Effect<Started, SpawnerError, Scope.Scope> =>
  Effect.flatMap(planOf(defaults, request), (plan) =>
    startJob(runtime, plan).pipe(
      Effect.catchIf(
        (error) => error._tag === "SpawnError" && error.code === "ENOEXEC",
        () => startJob(runtime, throughSh(plan)),
      ),
      Effect.mapError((error) =>
        systemFailure(
          "spawn",
          plan.command,
          error.message,
          errnoFor(error, plan.spec),
          `spawn ${Secrets.of(plan.secrets).redact(request.program)}`,
        ),
      ),
    ),
  )
