// Passes a job's output to the `onOutput` and `onLine` of its options.
import { Cause, Effect } from "../../effect.ts"
import type { Callbacks } from "../../command/Callbacks.ts"
import { awaited } from "../../model/awaited.ts"
import type { OutputChunk } from "../../model/reading.ts"
import { Lines } from "../../output/Lines.ts"

/** Gives what consumes one chunk. An empty chunk is the last, and finishes any line that has no newline. */
export const deliverToCallbacks = (
  lineBytes: number,
  report: (message: string) => void,
  { onOutput, onLine, onFailure }: Callbacks,
): ((chunk: OutputChunk) => Effect.Effect<void>) => {
  const splitter = new Lines(lineBytes)
  const call = <A>(name: string, callback: (value: A) => unknown, value: A): Effect.Effect<unknown> =>
    Effect.catchCause(awaited(callback, value), (cause) =>
      Effect.sync(() => {
        const message = `${name} failed: ${String(Cause.squash(cause))}`
        onFailure?.(message)
        report(message)
      }),
    )

  return (chunk) => {
    const isLast = chunk.data.length === 0
    const chunkGiven = onOutput === undefined || isLast ? Effect.void : call("onOutput", onOutput, chunk)
    if (onLine === undefined) return Effect.asVoid(chunkGiven)
    // `onOutput` may keep or change its chunk, so the splitter has a copy.
    const { lines, errors } = splitter.split([{ ...chunk, data: new Uint8Array(chunk.data) }], isLast)
    if (errors.some(({ reason }) => reason === "LineTooLong")) {
      report(`A line was longer than limits.lineBytes, ${lineBytes}, so onLine got it in pieces.`)
    }
    return Effect.andThen(
      chunkGiven,
      Effect.forEach(lines, (line) => call("onLine", onLine, line), { discard: true }),
    )
  }
}
