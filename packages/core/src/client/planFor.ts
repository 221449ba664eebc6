// Turns a command and its options into a plan, or says what is wrong with them. Nothing is started here.
import { createHash } from "node:crypto"
import { resolve } from "node:path"
import { Effect, Redacted } from "effect"
import { type Argv, checkArgv, type Command, invocationOf } from "../command/Command.ts"
import { environmentFor, hostDirectory } from "../command/environment.ts"
import { type CommandDefaults, type CommandOptions, pathOf, reveal, validateOptions } from "../model/options.ts"
import { invalid, toMillis } from "../model/validate.ts"
import type { Spec } from "../engine/Engine.ts"
import type { InvalidOptions } from "../model/errors.ts"
import type { Secrets } from "../output/redact/Secrets.ts"
import type { Plan } from "../backend/Plan.ts"

/** What a layer sets for every command. */
export interface Defaults {
  readonly options: CommandDefaults
  readonly secrets: Secrets
}

export const secretsIn = ({ secrets = [], env = {} }: CommandDefaults): ReadonlyArray<string> =>
  [...secrets, ...Object.values(env).filter((value) => Redacted.isRedacted(value))].map(reveal)

export const graceOf = ({ grace = "2 seconds" }: CommandDefaults): number => toMillis(grace)

export const lingerOf = ({ linger = "200 millis" }: CommandDefaults): number => toMillis(linger)

const notWithInherit = ["pty", "stdin", "idleTimeout", "onOutput"] as const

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

/** `attended` is whether the caller gets the job, and so can write to it. */
export const planFor = Effect.fnUntraced(function* (
  defaults: Defaults,
  { kind, attended }: { readonly kind: Plan["kind"]; readonly attended: boolean },
  command: Command,
  given: CommandOptions = {},
): Effect.fn.Return<Plan, InvalidOptions> {
  yield* validateOptions(given)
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
  const cwd = resolve(hostDirectory(), pathOf(defaults.options.cwd), pathOf(given.cwd))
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
  const { name, owner, key, stdin, onOutput, encoding = "bytes" } = options

  return {
    kind,
    name,
    owner,
    key,
    stdin,
    onOutput,
    secrets,
    command: invocation.display((text) => secrets.redact(text)),
    identity:
      key === undefined
        ? ""
        : createHash("sha256")
            .update(JSON.stringify([invocation.argv, cwd, pty]))
            .digest("hex"),
    spec: { argv, cwd, env, io, grace: graceOf(options) },
    timeout: toMillis(options.timeout ?? Infinity),
    idleTimeout: toMillis(inherit ? Infinity : (options.idleTimeout ?? Infinity)),
    linger: lingerOf(options),
    leftovers: options.leftovers ?? "stop",
    transcode: encoding === "bytes" || new TextDecoder(encoding).encoding === "utf-8" ? undefined : encoding,
    withBytes: options.encoding === "bytes",
  }
})
