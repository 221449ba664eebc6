// Turns a command and its options into a plan, or says what is wrong with them. Nothing is started here.
import { Effect, Redacted, Result, Struct } from "../effect.ts"
import { checkArgv, type Enter, invocationOf } from "./Command.ts"
import { environmentFor, type EnvironmentRequest, resolveFromHost } from "./environment.ts"
import {
  type CommandDefaults,
  CommandOptions,
  type LayerOptions,
  type LeftoverPolicy,
  pathOf,
  reveal,
  ShellDefaults,
} from "../model/options.ts"
import { invalid, millisIfAny, toMillis, validator } from "../model/validate.ts"
import { type Command, stagesOf } from "./pipeline.ts"
import { InvalidOptions, type LaunchError, type SpawnError, type StartError } from "../model/errors.ts"
import type { Argv, Spec } from "../model/Spec.ts"
import { conditionsIn, conflictInWait, Ready, type StartOptions } from "../model/waiting.ts"
import { echoing } from "../output/echo.ts"
import { Secrets } from "../output/redact/Secrets.ts"
import type { Callbacks } from "./Callbacks.ts"
import type { Plan } from "../model/Plan.ts"
import { conflictIn, inherits, ioFor } from "./descriptors.ts"
import { identityOf } from "./identity.ts"
import { isPosixShell } from "./shells.ts"
import { bytesFor } from "./stdin.ts"

/** What a layer sets for every command. */
export interface Defaults {
  readonly options: ShellDefaults
  readonly secrets: Secrets
  /** The executables that a capture may run. */
  readonly approved?: ReadonlyArray<string> | undefined
  /** Whether the layer has a `logDir`. */
  readonly keepsLogs?: boolean | undefined
  /** Whether the backend may put a wrap of its own around a plan. */
  readonly backendWraps?: boolean | undefined
  /** Set where jobs run on another machine, whose environment they inherit in place of ours. */
  readonly server?: Effect.Effect<EnvironmentRequest["server"], LaunchError> | undefined
}

const secretsIn = ({ secrets = [], env = {} }: CommandDefaults): ReadonlyArray<string> =>
  [...secrets, ...Object.values(env).filter((value) => Redacted.isRedacted(value))].map(reveal)

export const defaultsOf = (layer: LayerOptions): Effect.Effect<Defaults, InvalidOptions> => {
  const { engine: _, approved, limits, logDir, ...options } = layer
  return Effect.map(Secrets.none.including(secretsIn(options)), (secrets) => ({
    options: { ...options, maxBuffer: options.maxBuffer ?? limits?.streamBytes },
    secrets,
    approved,
    keepsLogs: logDir !== undefined,
  }))
}

const validDefaults = validator("defaults", ShellDefaults)

/** The defaults of `Shell.with`. They stand to the earlier ones as a command's options do. */
export const withDefaults = Effect.fnUntraced(function* (
  defaults: Defaults,
  given: ShellDefaults,
): Effect.fn.Return<Defaults, InvalidOptions | SpawnError> {
  yield* validDefaults(given)
  const { cwd, env, wrap: outer } = defaults.options
  const { wrap: inner } = given
  const options: ShellDefaults = {
    ...defaults.options,
    ...withoutUndefined(given),
    cwd: cwd && given.cwd ? yield* resolveFromHost(pathOf(cwd), pathOf(given.cwd)) : (given.cwd ?? cwd),
    env: { ...env, ...given.env },
    stdio: inherits(defaults.options, given) ? "inherit" : "pipe",
    wrap: outer && inner ? (argv, context) => outer(inner(argv, context), context) : (inner ?? outer),
  }
  return { ...defaults, options, secrets: yield* defaults.secrets.including(secretsIn(given)) }
})

export const graceOf = ({ grace = 5000 }: CommandDefaults): number => toMillis(grace)

export const lingerOf = ({ linger = 200 }: CommandDefaults): number => toMillis(linger)

export const wrapped = (
  argv: Argv,
  cwd: string,
  wrap: CommandDefaults["wrap"],
  secrets: Secrets,
): Effect.Effect<Argv, InvalidOptions> =>
  wrap === undefined
    ? Effect.succeed(argv)
    : Effect.try({
        try: () => wrap(argv, { cwd }),
        catch: (error) => invalid("wrap", `it threw ${secrets.redact(String(error))}`),
      }).pipe(Effect.flatMap((result) => checkArgv("wrap", result)))

const withoutUndefined = <A extends object>(options: A): Partial<A> =>
  Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined)) as Partial<A>

/** The policy runs in the caller's process. The backend gets each answer as a string, or the error if the policy threw. */
const asking =
  (policy: LeftoverPolicy): Callbacks["leftovers"] =>
  (all) =>
    Effect.sync(() => all.map((process) => String(Result.merge(Result.try(() => policy(process, all))))))

export interface Use {
  readonly kind: Plan["kind"]
  /** What the caller gets. Only with the job can it write to it. */
  readonly gives: "job" | "result" | "string" | "stream" | "lines"
  /** Is told when a callback for the job's output has failed. */
  readonly onCallbackFailure?: ((message: string) => void) | undefined
  /** In a session, this makes the arguments that run each stage. */
  readonly enter?: Enter | undefined
}

export interface Planned {
  readonly plan: Plan
  readonly callbacks: Callbacks
}

/** What is asked for as a string or a stream is often a token or bulk data, and its caller has all of it. */
const logOf = (gives: Use["gives"], { keepsLogs }: Defaults, { log }: CommandOptions): Plan["log"] => {
  if (log !== undefined) return log ? "kept" : "memory"
  if (gives === "job" || gives === "result") return keepsLogs ? "kept" : "spill"
  return gives === "string" && keepsLogs ? "temporary" : "memory"
}

const stringBytes = 128 * 1024 * 1024

const validOptions = validator("options", CommandOptions)
const validReady = validator("ready", Ready)

const checkReady = Effect.fnUntraced(function* (ready: Ready, io: Spec["io"]): Effect.fn.Return<void, InvalidOptions> {
  yield* validReady(ready)
  if (conditionsIn(ready).length === 0) return yield* invalid("ready", "it needs a condition, such as port or text")
  if (io._tag === "Pipes" && ready.screen !== undefined) return yield* invalid("ready.screen", "it needs pty")
  if (io._tag === "Pipes" && ready.text !== undefined && !io.fds.includes("output"))
    return yield* invalid("ready.text", "the job's output goes somewhere else, so it cannot be read")
  yield* conflictInWait(ready, "ready.") ?? Effect.void
})

/** Checks a command's own options. */
export const checkOptions = ({ gives }: Use, given: StartOptions): Effect.Effect<unknown, InvalidOptions> =>
  validOptions(gives === "job" && given?.ready !== undefined ? Struct.omit(given, ["ready"]) : given)

const noOptions: StartOptions = {}

export const planFor = Effect.fnUntraced(function* (
  defaults: Defaults,
  use: Use,
  command: Command,
  given: StartOptions = noOptions,
): Effect.fn.Return<Planned, StartError> {
  if (given !== noOptions) yield* checkOptions(use, given)
  const { kind, gives, enter } = use
  const { ready } = given
  const attended = gives === "job"
  const inherit = inherits(defaults.options, given)
  const options: CommandOptions = {
    ...defaults.options,
    ...(!attended && !inherit && { stdin: "" }),
    ...(!attended && gives !== "result" && { stdout: "pipe" }),
    ...withoutUndefined(given),
    stdio: inherit ? "inherit" : "pipe",
    ...(given.shell !== undefined && ![given.shell].flat().some(isPosixShell) && { strict: given.strict }),
  }
  const conflict = conflictIn(given, options)
  if (conflict !== undefined) return yield* conflict
  const io = ioFor(options)
  const pty = io._tag === "Pty"
  if (ready !== undefined) yield* checkReady(ready, io)
  const stages = stagesOf(command)
  const invocations = yield* Effect.forEach(stages, (stage, index) =>
    Effect.mapError(invocationOf(stage, { ...options, stage: index, onTerminal: pty, enter }), (error) =>
      stages.length === 1 || error._tag !== "InvalidOptions"
        ? error
        : new InvalidOptions({ field: error.field, message: `Stage ${index + 1}: ${error.message}` }),
    ),
  )
  const secrets = yield* defaults.secrets.including([
    ...secretsIn(given),
    ...invocations.flatMap(({ secrets }) => secrets),
  ])
  const cwd = yield* resolveFromHost(pathOf(defaults.options.cwd), pathOf(given.cwd))
  const env = yield* environmentFor({
    cwd,
    pty,
    server: defaults.server && (yield* defaults.server),
    env: { ...defaults.options.env, ...given.env },
    inheritEnv: options.inheritEnv,
    preferLocal: options.preferLocal,
    unattended: options.unattended ?? !(inherit || (pty && attended)),
  })
  for (const invocation of invocations) Object.assign(env, invocation.env)
  const [argv, ...pipeTo] = yield* Effect.forEach(invocations, ({ argv }) =>
    Effect.flatMap(wrapped(argv, cwd, given.wrap, secrets), (inner) =>
      wrapped(inner, cwd, defaults.options.wrap, secrets),
    ),
  )
  if (argv === undefined) return yield* invalid("command", "a pipeline needs at least one stage")
  const shown = invocations.map(({ display }) => display((text) => secrets.redact(text)))
  const { name, owner, key, onOutput, onLine, echo = false, leftovers = "auto", encoding = "bytes" } = options
  const { stopSignal, maxMemory, uid, gid } = options
  const spec = { argv, pipeTo, cwd, env, io, grace: graceOf(options), stopSignal, maxMemory, uid, gid, measure: true }
  const chosen = { ...options, ready, env: { ...defaults.options.env, ...given.env } }
  const plan: Plan = {
    kind,
    name,
    owner,
    key,
    secrets: secrets.values,
    command: shown.join(" | "),
    stages: shown,
    identity: key && identityOf(invocations, spec, chosen, secrets.values),
    spec,
    ready,
    stopOrder: options.stopOrder,
    timeout: millisIfAny(options.timeout),
    idleTimeout: inherit && options.stdout !== "pipe" ? undefined : millisIfAny(options.idleTimeout),
    linger: lingerOf(options),
    leftovers: typeof leftovers === "string" ? leftovers : undefined,
    transcode: encoding === "bytes" || new TextDecoder(encoding).encoding === "utf-8" ? undefined : encoding,
    maxBuffer: options.maxBuffer ?? (gives === "string" ? stringBytes : undefined),
    log: logOf(gives, defaults, options),
    needsStdout: gives === "string",
    streamed: gives === "stream" || gives === "lines",
    givesJob: attended,
    withBytes: options.encoding === "bytes",
  }
  return {
    plan,
    callbacks: {
      stdin: bytesFor(options.stdin),
      onOutput,
      onLine,
      echo: echo === false ? undefined : echoing(echo === true ? undefined : echo, secrets, pty),
      leftovers: typeof leftovers === "function" ? asking(leftovers) : undefined,
    },
  }
})
