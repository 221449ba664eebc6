// Turns a command and its options into a plan, or says what is wrong with them. Nothing is started here.
import { hash } from "node:crypto"
import { Context, Effect, Redacted, Result, Stream } from "effect"
import { type Argv, checkArgv, type Command, invocationOf } from "../command/Command.ts"
import { environmentFor, resolveFromHost } from "../command/environment.ts"
import { type CommandDefaults, CommandOptions, type LeftoverPolicy, pathOf, reveal } from "../model/options.ts"
import { invalid, millisIfAny, toMillis, validator } from "../model/validate.ts"
import type { Spec } from "../engine/Engine.ts"
import type { InvalidOptions, SpawnError } from "../model/errors.ts"
import type { Secrets } from "../output/redact/Secrets.ts"
import type { Callbacks, Plan } from "../backend/Plan.ts"

/** What a layer sets for every command. */
export interface Defaults {
  readonly options: CommandDefaults
  readonly secrets: Secrets
}

/** True while a Stream runs as a job's `stdin`, where a `job.output` within it must not leave anything out. */
export const IsInput = Context.Reference<boolean>("effect-custody/IsInput", { defaultValue: () => false })

export const secretsIn = ({ secrets = [], env = {} }: CommandDefaults): ReadonlyArray<string> =>
  [...secrets, ...Object.values(env).filter((value) => Redacted.isRedacted(value))].map(reveal)

export const graceOf = ({ grace = "2 seconds" }: CommandDefaults): number => toMillis(grace)

export const lingerOf = ({ linger = "200 millis" }: CommandDefaults): number => toMillis(linger)

const notWithInherit = ["pty", "stdin", "idleTimeout", "onOutput", "onLine"] as const

const ioFor = (options: CommandOptions): Spec["io"] => {
  const merged = options.stderr === "merge"
  if (options.stdio === "inherit") return { _tag: "Pipes", session: "host", fds: [0, 1, merged ? 1 : 2] }
  if (options.pty !== undefined && options.pty !== false) {
    const { cols = 80, rows = 24 } = options.pty === true ? {} : options.pty
    return { _tag: "Pty", cols, rows }
  }
  const fds = [options.stdin === "" ? "ignore" : "input", "output", merged ? "stdout" : "output"] as const
  return { _tag: "Pipes", session: "own", fds }
}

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

/** The function stays here. The backend gets its answers, and a word on each that is no action. */
const asking =
  (policy: LeftoverPolicy): Callbacks["leftovers"] =>
  (all) =>
    Effect.sync(() => all.map((process) => String(Result.merge(Result.try(() => policy(process, all))))))

export interface Use {
  readonly kind: Plan["kind"]
  /** What the caller gets. Only with the job can it write to it. */
  readonly gives: "job" | "result" | "string" | "stream"
}

/** What is asked for as a string or a stream is often a token or bulk data, and its caller has all of it. */
const defaultLog = { job: undefined, result: undefined, string: "temporary", stream: "memory" } as const

const validOptions = validator("options", CommandOptions)

export const planFor = Effect.fnUntraced(function* (
  defaults: Defaults,
  { kind, gives }: Use,
  command: Command,
  given: CommandOptions = {},
): Effect.fn.Return<{ readonly plan: Plan; readonly callbacks: Callbacks }, InvalidOptions | SpawnError> {
  yield* validOptions(given)
  const attended = gives === "job"
  const inherit = given.stdio === "inherit"
  const conflict = notWithInherit.find((field) => inherit && given[field] !== undefined && given[field] !== false)
  if (conflict !== undefined) return yield* invalid(conflict, 'it cannot be combined with stdio: "inherit"')

  const options: CommandOptions = {
    ...defaults.options,
    ...(!attended && !inherit && { stdin: "" }),
    ...withoutUndefined(given),
  }
  const invocation = yield* invocationOf(command, options.shell)
  const secrets = defaults.secrets.with([...secretsIn(given), ...invocation.secrets])
  const cwd = yield* resolveFromHost(pathOf(defaults.options.cwd), pathOf(given.cwd))
  const io = ioFor(options)
  const pty = io._tag === "Pty"
  const env = yield* environmentFor({
    cwd,
    pty,
    env: { ...defaults.options.env, ...given.env },
    inheritEnv: options.inheritEnv,
    unattended: options.unattended ?? !(inherit || (pty && attended)),
  })
  const inner = yield* wrapped(invocation.argv, cwd, given.wrap, secrets)
  const argv = yield* wrapped(inner, cwd, defaults.options.wrap, secrets)
  const { name, owner, key, onOutput, onLine, leftovers, encoding = "bytes" } = options

  const stdin = Stream.isStream(options.stdin) ? Stream.provideService(options.stdin, IsInput, true) : options.stdin
  const plan: Plan = {
    kind,
    name,
    owner,
    key,
    secrets: secrets.values,
    command: invocation.display((text) => secrets.redact(text)),
    identity: key && hash("sha256", JSON.stringify([invocation.argv, cwd, pty])),
    spec: { argv, cwd, env, io, grace: graceOf(options) },
    timeout: millisIfAny(options.timeout),
    idleTimeout: inherit ? undefined : millisIfAny(options.idleTimeout),
    linger: lingerOf(options),
    leftovers: typeof leftovers === "string" ? leftovers : undefined,
    transcode: encoding === "bytes" || new TextDecoder(encoding).encoding === "utf-8" ? undefined : encoding,
    log: options.log === undefined ? defaultLog[gives] : options.log ? undefined : "memory",
    streamed: gives === "stream",
    withBytes: options.encoding === "bytes",
  }
  return {
    plan,
    callbacks: { stdin, onOutput, onLine, leftovers: typeof leftovers === "function" ? asking(leftovers) : undefined },
  }
})
