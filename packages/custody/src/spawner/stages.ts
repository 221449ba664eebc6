// From a command to its stages: the process that each needs, and what becomes of each of its descriptors.
import { type Duration, Effect, Predicate, Schema, Sink, Stream } from "../effect.ts"
import { ChildProcess } from "effect/process"
import { AnyDuration, toMillis } from "../model/validate.ts"
import type { Fd } from "../engine/Engine.ts"
import { badArgument, type SpawnerError } from "./failures.ts"
import type { ProcessRequest } from "./Request.ts"

export type Bytes = Stream.Stream<Uint8Array, SpawnerError>

/** How one descriptor of a stage is set up. */
export interface FdConfig extends Pick<ChildProcess.StdinConfig, "endOnDone" | "encoding"> {
  readonly kind: Fd
  readonly source?: Bytes | undefined
  readonly sink?: Sink.Sink<Uint8Array, Uint8Array, never, SpawnerError> | undefined
}

export interface CommandStage {
  readonly command: ChildProcess.StandardCommand
  /** The descriptor that reads from the stage before, unless this is the first. */
  readonly upstreamFd: number | undefined
  /** The descriptors that the next stage reads, unless this is the last. */
  readonly downstreamFds: ReadonlyArray<number> | undefined
}

/** A stage has an entry for every descriptor up to its highest, so numbers from this one on are refused. */
const fdLimit = 2 ** 16

const descriptorOf = (name: string): number | undefined => {
  const fd = ChildProcess.parseFdName(name)
  return fd === undefined ? undefined : Math.min(fd, fdLimit)
}

const downstreamFdsOf = ({ from = "stdout" }: ChildProcess.PipeOptions): ReadonlyArray<number> =>
  from === "all" ? [1, 2] : from === "stderr" ? [2] : [descriptorOf(from) ?? 1]

/**
 * The stages in the order in which data flows. As on the stock layer, an invalid descriptor name means stdout or stdin.
 */
export const stagesOf = (
  command: ChildProcess.Command,
  upstreamFd?: number,
  downstreamFds?: ReadonlyArray<number>,
): readonly [CommandStage, ...Array<CommandStage>] =>
  command._tag === "StandardCommand"
    ? [{ command, upstreamFd, downstreamFds }]
    : [
        ...stagesOf(command.left, upstreamFd, downstreamFdsOf(command.options)),
        ...stagesOf(command.right, descriptorOf(command.options.to ?? "stdin") ?? 0, downstreamFds),
      ]

type StdioOption = ChildProcess.CommandInput | ChildProcess.CommandOutput

const fromForm = (fd: number, form: StdioOption = "pipe"): FdConfig => {
  if (Stream.isStream(form)) return { kind: "input", source: form }
  if (Sink.isSink(form)) return { kind: "output", sink: form }
  if (form === "pipe" || form === "overlapped") return { kind: fd === 0 ? "input" : "output" }
  return { kind: form === "inherit" ? fd : form }
}

const fromOption = (fd: number, option: ChildProcess.CommandOptions["stdin" | "stdout"]): FdConfig =>
  typeof option !== "object" || Stream.isStream(option) || Sink.isSink(option)
    ? fromForm(fd, option)
    : { ...option, ...fromForm(fd, option?.stream) }

const fromAdditionalFd = (config: ChildProcess.AdditionalFdConfig): FdConfig =>
  Predicate.isNumber(config)
    ? { kind: config }
    : {
        kind: config.type,
        source: config.type === "output" ? undefined : config.stream,
        sink: config.type === "input" ? undefined : config.sink,
      }

/** The set-up of each descriptor. `upstream` is the output of the stage before, unless a kernel pipe carries that. */
export const configsOf = (
  { command, upstreamFd, downstreamFds }: CommandStage,
  upstream: Bytes | undefined,
): ReadonlyArray<FdConfig> => {
  const { stdin, stdout, stderr, additionalFds = {} } = command.options
  const configs = [stdin, stdout, stderr].map((option, fd): FdConfig => {
    const config = fromOption(fd, option)
    const unread = config.kind === "output" && config.sink === undefined && downstreamFds?.includes(fd) === false
    return unread ? { kind: "ignore" } : config
  })
  for (const [name, config] of Object.entries<ChildProcess.AdditionalFdConfig>(additionalFds)) {
    const fd = descriptorOf(name)
    if (fd !== undefined) configs[fd] = fromAdditionalFd(config)
  }
  if (upstreamFd !== undefined) {
    const config = configs[upstreamFd]
    configs[upstreamFd] = { ...config, kind: config?.kind === "duplex" ? "duplex" : "input", source: upstream }
  }
  return Array.from(configs, (config: FdConfig | undefined) => config ?? { kind: "ignore" })
}

/** The descriptor that a kernel pipe can take to the next stage: one plain output, which goes to a plain stdin. */
export const pipeableFd = (stage: CommandStage, next: CommandStage): number | undefined => {
  const [fd = 0, ...others] = stage.downstreamFds ?? []
  const [from, into] = [configsOf(stage, undefined)[fd], configsOf(next, undefined)[0]]
  const isPlain = from?.kind === "output" && from.sink === undefined && into?.endOnDone !== false
  return isPlain && fd <= 2 && others.length === 0 && next.upstreamFd === 0 ? fd : undefined
}

const isUsable = (kind: Fd): boolean =>
  Predicate.isNumber(kind)
    ? Number.isInteger(kind) && kind >= 0
    : ["input", "output", "duplex", "ignore"].includes(kind)

const isDuration = Schema.is(AnyDuration)

/** `forceKillAfter` in milliseconds. */
export const killDelayOf = (
  input: Duration.Input | undefined,
  method: string,
): Effect.Effect<number | undefined, SpawnerError> =>
  input === undefined || isDuration(input)
    ? Effect.succeed(input === undefined ? undefined : toMillis(input))
    : Effect.fail(badArgument('forceKillAfter must be a duration of zero or more, such as "5 seconds"', method))

/** Windows has no sessions. There, `"own"` makes the engine hide the process's window. */
const sessionOf = ({ detached, windowsHide }: ChildProcess.CommandOptions): ProcessRequest["session"] =>
  (process.platform === "win32" ? (windowsHide ?? detached !== true) : detached !== false) ? "own" : "host"

export const requestOf = Effect.fnUntraced(function* (
  { command: program, args, options }: ChildProcess.StandardCommand,
  configs: ReadonlyArray<FdConfig>,
): Effect.fn.Return<ProcessRequest, SpawnerError> {
  const { cwd, env, shell = false, killSignal } = options
  if (shell !== false && args.length > 0) {
    return yield* badArgument("A command with the shell option is a whole script, so it can have no arguments")
  }
  if (configs.length > fdLimit) return yield* badArgument(`A descriptor's number must be below ${fdLimit}`)
  const fds = configs.map(({ kind }) => kind)
  const fd = fds.findIndex((kind) => !isUsable(kind))
  if (fd >= 0) {
    return yield* badArgument(`Invalid ${["stdin", "stdout", "stderr"][fd] ?? `fd${fd}`} file descriptor: ${fds[fd]}`)
  }
  const grace = yield* killDelayOf(options.forceKillAfter, "spawn")
  return {
    program,
    args,
    shell,
    cwd,
    env: env ?? {},
    extendEnv: env === undefined || options.extendEnv === true,
    fds,
    session: sessionOf(options),
    killSignal,
    // An infinite delay is dropped, because closing a scope must always finish.
    grace: grace === Infinity ? undefined : grace,
    stopOnFailure: options.detached ?? process.platform !== "win32",
  }
})
