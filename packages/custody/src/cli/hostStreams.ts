// The CLI's own stdin, stdout and terminal.
import { spawnSync } from "node:child_process"
import { closeSync } from "node:fs"
import { Effect, Queue, type Scope, Stream } from "../effect.ts"
import { NodeStream } from "@effect/platform-node"
import { attempt } from "../model/attempt.ts"
import type { OutputChunk } from "../model/reading.ts"
import type { TerminalSize } from "../model/options.ts"
import { complain } from "./exit.ts"

/** Stdin is read only once a job wants it, and is closed afterwards, so that it cannot keep the CLI alive. */
export const hostInput: Stream.Stream<Uint8Array, Error> = NodeStream.fromReadable({
  evaluate: () => process.stdin,
  onError: (error) => error as NodeJS.ErrnoException,
}).pipe(
  // `nohup` says that there is no input by opening it for writing only.
  Stream.catchIf(
    ({ code }) => code === "EBADF",
    () => Stream.empty,
  ),
)

/** Writes to the same stream of the host's, and waits until that has taken it. */
export const show = ({ stream, data }: OutputChunk): Effect.Effect<void, NodeJS.ErrnoException> =>
  Effect.callback(
    (resume) => void process[stream].write(data, (error) => resume(error ? Effect.fail(error) : Effect.void)),
  )

/** Prints a line. A closed pipe is ignored, but any other error, such as a full disk, is reported. */
export const print = (line: string): Effect.Effect<void> =>
  Effect.catch(show({ stream: "stdout", data: Buffer.from(`${line}\n`) }), ({ code, message }) =>
    code === "EPIPE" ? Effect.void : complain(`Cannot write to stdout: ${message}.`, 2),
  )

/** A terminal that was never given a size reports zero. */
export const hostSize = (): TerminalSize => {
  const { columns, rows } = process.stdout
  return { cols: Math.min(columns || 80, 1000), rows: Math.min(rows || 24, 1000) }
}

const stty = (...args: ReadonlyArray<string>): string | undefined => {
  if (process.platform === "win32") return undefined
  const { status, stdout } = spawnSync("stty", args, { stdio: ["inherit", "pipe", "ignore"], encoding: "utf8" })
  return status === 0 ? stdout.trim() : undefined
}

/**
 * While the scope is open, the terminal passes keys and output on untouched. Node's own raw mode is the last resort. It
 * turns each newline into two characters, and it sets the modes again at exit, which suspends a CLI in the background.
 */
export const rawMode: Effect.Effect<unknown, never, Scope.Scope> = Effect.acquireRelease(
  Effect.sync(() => {
    const modes = stty("-g")
    if (modes === undefined) process.stdin.setRawMode(true)
    else stty("raw", "-echo", "-iexten", process.stdout.isTTY ? "-opost" : "opost")
    return modes
  }),
  (modes) => Effect.sync(() => (modes === undefined ? process.stdin.setRawMode(false) : stty(modes))),
)

/**
 * As it exits, Node gives a terminal the modes that it had at the start, unless its descriptors are closed. That would
 * undo an `stty`, and upset a pager or a shell that has the terminal by then.
 */
export const leaveTerminalModes = (): void => {
  if (process.platform === "win32") return
  process.once("exit", () => [0, 1, 2].forEach((fd) => attempt(() => closeSync(fd))))
}

/** Until the scope closes, these signals go to the listener, and neither end nor suspend the host. */
export const onSignals = (
  names: ReadonlyArray<NodeJS.Signals>,
  listener: (signal: NodeJS.Signals) => void,
): Effect.Effect<void, never, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.sync(() => names.forEach((name) => process.on(name, listener))),
    () => Effect.sync(() => names.forEach((name) => process.off(name, listener))),
  )

/** The same as a stream. */
export const signals = (names: ReadonlyArray<NodeJS.Signals>): Stream.Stream<NodeJS.Signals> =>
  Stream.callback((queue) => onSignals(names, (signal) => Queue.offerUnsafe(queue, signal)))
