// Connects the CLI's own stdin, stdout and terminal to a job.
import { Effect, Queue, type Scope, Stream } from "../effect.ts"
import { NodeStream } from "@effect/platform-node"
import type { Job } from "../Job.ts"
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

/**
 * Connects the host's terminal to the job's. Keys pass through untouched, the job's size follows, and the host's
 * terminal answers the program's queries. Call it straight after the start, so that it answers the first one too.
 */
export const mirrorTerminal = Effect.fnUntraced(function* (job: Job): Effect.fn.Return<void, never, Scope.Scope> {
  if (!process.stdin.isTTY) return
  // While a viewer reads, the job's own emulator answers nothing. The bytes are dropped, since a snapshot would clear
  // the user's screen and `onOutput` shows the same output.
  if (process.stdout.isTTY)
    yield* Effect.forkScoped(Effect.ignore(Stream.runDrain(job.attach)), { startImmediately: true })
  yield* Effect.acquireRelease(
    Effect.sync(() => process.stdin.setRawMode(true)),
    () => Effect.sync(() => process.stdin.setRawMode(false)),
  )
  yield* Effect.forkScoped(Stream.runForEach(signals(["SIGWINCH"]), () => Effect.ignore(job.resize(hostSize()))))
})

/** These signals, as the host receives them. While this runs they do not end the host. */
export const signals = (names: ReadonlyArray<NodeJS.Signals>): Stream.Stream<NodeJS.Signals> =>
  Stream.callback((queue) => {
    const offer = (signal: NodeJS.Signals): void => void Queue.offerUnsafe(queue, signal)
    return Effect.acquireRelease(
      Effect.sync(() => names.forEach((name) => process.on(name, offer))),
      () => Effect.sync(() => names.forEach((name) => process.off(name, offer))),
    )
  })
