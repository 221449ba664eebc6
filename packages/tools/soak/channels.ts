// The ways to run a command to its end, behind one face, and the rule for all that is displayed.
import assert from "node:assert/strict"
import { inspect } from "node:util"
import { Cause, Effect, Stream } from "effect"
import type { Command, CommandFailed, CommandOptions, OutputLost, Result, ShellService } from "effect-custody"
import { type Channel, secret } from "./story.ts"

/** What a channel gave. `string` and `lines` drop line ends, which are put back here. */
export interface Reading {
  /** Where `exec` or `string` has failed, this is the `stdout` of its error's result. */
  readonly stdout: string
  readonly result?: Result
  readonly failure?: CommandFailed | OutputLost
}

/** Fails if the secret shows in any way of printing the value. */
export const checkDisplay = (what: string, value: unknown): void => {
  const printed = [
    inspect(value, { depth: null, maxStringLength: null }),
    JSON.stringify(value),
    value instanceof Error ? Cause.pretty(Cause.fail(value)) : "",
  ]
  assert(!printed.join().includes(secret), `${what} shows the secret`)
}

/** The reader of a stream waits for `pause` after each chunk, so that a long output holds the job up. */
export const readThrough = Effect.fnUntraced(function* (
  shell: ShellService,
  channel: Channel,
  command: Command,
  options: CommandOptions,
  pause: Effect.Effect<void> = Effect.void,
): Effect.fn.Return<Reading, Error> {
  const end = options.pty ? "\r\n" : "\n"
  const chunks: Array<Uint8Array> = []
  const streamed = (): Reading => ({ stdout: Buffer.concat(chunks).toString() })
  const ofResult = (result: Result): Reading => ({ stdout: result.stdout, result })
  const keep = (chunk: Uint8Array): Effect.Effect<unknown> => Effect.map(pause, () => chunks.push(chunk))
  const keepLines = (lines: ReadonlyArray<string>): Effect.Effect<unknown> => keep(Buffer.from(lines.join(end) + end))
  const reads = {
    run: () => Effect.map(shell.run(command, options), ofResult),
    exec: () => Effect.map(shell.exec(command, options), ofResult),
    string: () => Effect.map(shell.string(command, options), (text): Reading => ({ stdout: text + end })),
    lines: () => Effect.map(Stream.runForEachArray(shell.lines(command, options), keepLines), streamed),
    stream: () => Effect.map(Stream.runForEach(shell.stream(command, options), keep), streamed),
  }
  const read: ReturnType<typeof reads.stream> = reads[channel]()
  const reading: Reading = yield* Effect.catchTags(read, {
    CommandFailed: (failure) => {
      const { stdout } = channel === "lines" || channel === "stream" ? streamed() : failure.result
      return Effect.succeed({ stdout, result: failure.result, failure })
    },
    OutputLost: (failure) => (failure.reason === "CutOff" ? Effect.succeed({ ...streamed(), failure }) : failure),
  })
  if (reading.stdout.includes(secret)) {
    checkDisplay("its result", reading.result)
    checkDisplay("its error", reading.failure)
  }
  return reading
})
