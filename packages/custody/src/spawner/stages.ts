// From a command to its stages: the process that each needs, and what becomes of each of its descriptors.
import { type Duration, Effect, Predicate, Schema, Sink, Stream } from "effect"
import { ChildProcess } from "effect/process"
import { AnyDuration, toMillis } from "../model/validate.ts"
import type { Fd } from "../engine/Engine.ts"
import { badArgument, type Failure } from "./failures.ts"
import type { Request } from "./Request.ts"

export type Bytes = Stream.Stream<Uint8Array, Failure>

/** One descriptor of a stage. */
export interface Port extends Pick<ChildProcess.StdinConfig, "endOnDone" | "encoding"> {
  readonly kind: Fd
  readonly source?: Bytes | undefined
  readonly sink?: Sink.Sink<Uint8Array, Uint8Array, never, Failure> | undefined
}

export interface Stage {
  readonly command: ChildProcess.StandardCommand
  /** The descriptor that reads from the stage before, unless this is the first. */
  readonly fedAt: number | undefined
  /** The descriptors that the next stage reads, unless this is the last. */
  readonly forwarded: ReadonlyArray<number> | undefined
}

/** A stage has a port for each descriptor up to its highest, so higher names count as this one, which is refused. */
const tooHigh = 2 ** 16

const descriptorOf = (name: string): number | undefined => {
  const fd = ChildProcess.parseFdName(name)
  return fd === undefined ? undefined : Math.min(fd, tooHigh)
}

const forwardedBy = ({ from = "stdout" }: ChildProcess.PipeOptions): ReadonlyArray<number> =>
  from === "all" ? [1, 2] : from === "stderr" ? [2] : [descriptorOf(from) ?? 1]

/** In the order of the data's flow. A name that is no descriptor's means stdout or stdin. */
export const stagesOf = (
  command: ChildProcess.Command,
  fedAt?: number,
  forwarded?: ReadonlyArray<number>,
): readonly [Stage, ...Array<Stage>] =>
  command._tag === "StandardCommand"
    ? [{ command, fedAt, forwarded }]
    : [
        ...stagesOf(command.left, fedAt, forwardedBy(command.options)),
        ...stagesOf(command.right, descriptorOf(command.options.to ?? "stdin") ?? 0, forwarded),
      ]

type Form = ChildProcess.CommandInput | ChildProcess.CommandOutput

const standardPort = (fd: number, form: Form = "pipe"): Port => {
  if (Stream.isStream(form)) return { kind: "input", source: form }
  if (Sink.isSink(form)) return { kind: "output", sink: form }
  if (form === "pipe" || form === "overlapped") return { kind: fd === 0 ? "input" : "output" }
  return { kind: form === "inherit" ? fd : form }
}

const configuredPort = (fd: number, option: ChildProcess.CommandOptions["stdin" | "stdout"]): Port =>
  typeof option !== "object" || Stream.isStream(option) || Sink.isSink(option)
    ? standardPort(fd, option)
    : { ...option, ...standardPort(fd, option?.stream) }

const extraPort = (config: ChildProcess.AdditionalFdConfig): Port =>
  Predicate.isNumber(config)
    ? { kind: config }
    : {
        kind: config.type,
        source: config.type === "output" ? undefined : config.stream,
        sink: config.type === "input" ? undefined : config.sink,
      }

/** By descriptor. `upstream` is the output of the stage before, unless a kernel pipe brings that. */
export const portsOf = ({ command, fedAt, forwarded }: Stage, upstream: Bytes | undefined): ReadonlyArray<Port> => {
  const { stdin, stdout, stderr, additionalFds = {} } = command.options
  const ports = [stdin, stdout, stderr].map((option, fd): Port => {
    const port = configuredPort(fd, option)
    const unread = port.kind === "output" && port.sink === undefined && forwarded?.includes(fd) === false
    return unread ? { kind: "ignore" } : port
  })
  for (const [name, config] of Object.entries<ChildProcess.AdditionalFdConfig>(additionalFds)) {
    const fd = descriptorOf(name)
    if (fd !== undefined) ports[fd] = extraPort(config)
  }
  if (fedAt !== undefined) {
    const port = ports[fedAt]
    ports[fedAt] = { ...port, kind: port?.kind === "duplex" ? "duplex" : "input", source: upstream }
  }
  return Array.from(ports, (port: Port | undefined) => port ?? { kind: "ignore" })
}

/** The descriptor that a kernel pipe can take to the next stage: one plain output, which goes to a plain stdin. */
export const joinableFd = (stage: Stage, next: Stage): number | undefined => {
  const [fd = 0, ...others] = stage.forwarded ?? []
  const [from, into] = [portsOf(stage, undefined)[fd], portsOf(next, undefined)[0]]
  const isPlain = from?.kind === "output" && from.sink === undefined && into?.endOnDone !== false
  return isPlain && fd <= 2 && others.length === 0 && next.fedAt === 0 ? fd : undefined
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
): Effect.Effect<number | undefined, Failure> =>
  input === undefined || isDuration(input)
    ? Effect.succeed(input === undefined ? undefined : toMillis(input))
    : Effect.fail(badArgument('forceKillAfter must be a duration of zero or more, such as "5 seconds"', method))

/** A Windows process has no session. There, the engine hides the window of one that is said to have its own. */
const sessionOf = ({ detached, windowsHide }: ChildProcess.CommandOptions): Request["session"] =>
  (process.platform === "win32" ? (windowsHide ?? detached !== true) : detached !== false) ? "own" : "host"

export const requestOf = Effect.fnUntraced(function* (
  { command: program, args, options }: ChildProcess.StandardCommand,
  ports: ReadonlyArray<Port>,
): Effect.fn.Return<Request, Failure> {
  const { cwd, env, shell = false, killSignal } = options
  if (shell !== false && args.length > 0) {
    return yield* badArgument("A command with the shell option is a whole script, so it can have no arguments")
  }
  if (ports.length > tooHigh) return yield* badArgument(`A descriptor's number must be below ${tooHigh}`)
  const fds = ports.map(({ kind }) => kind)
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
    // Closing a scope always ends.
    grace: grace === Infinity ? undefined : grace,
    stopOnFailure: options.detached ?? process.platform !== "win32",
  }
})
