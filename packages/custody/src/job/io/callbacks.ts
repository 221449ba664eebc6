// Passes a job's output to the `onOutput`, `onLine` and `echo` of its options.
import { Cause, Effect } from "../../effect.ts"
import type { Callbacks } from "../../command/Callbacks.ts"
import { awaited } from "../../model/awaited.ts"
import type { OutputChunk } from "../../model/reading.ts"
import type { ChunkQueue } from "../../output/ChunkQueue.ts"
import { Lines } from "../../output/Lines.ts"
import type { Entry } from "../Entry.ts"

/** Gives what consumes one chunk. An empty chunk is the last, and finishes any line that has no newline. */
export const deliverToCallbacks = (
  lineBytes: number,
  report: (message: string) => void,
  { onOutput, onLine, echo, onFailure, caller }: Callbacks,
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

  const deliver = (chunk: OutputChunk): Effect.Effect<void> => {
    const isLast = chunk.data.length === 0
    const chunkGiven = onOutput === undefined || isLast ? Effect.void : call("onOutput", onOutput, chunk)
    if ((onLine ?? echo) === undefined) return Effect.asVoid(chunkGiven)
    // `onOutput` may keep or change its chunk, so the splitter has a copy.
    const { lines, errors } = splitter.split([{ ...chunk, data: new Uint8Array(chunk.data) }], isLast)
    if (errors.some(({ reason }) => reason === "LineTooLong")) {
      report(
        `A line was longer than limits.lineBytes, ${lineBytes}, so ${onLine ? "onLine" : "echo"} got it in pieces.`,
      )
    }
    const echoed = echo === undefined || lines.length === 0 ? Effect.void : call("echo", echo, lines)
    const linesGiven = onLine && Effect.forEach(lines, (line) => call("onLine", onLine, line), { discard: true })
    return Effect.andThen(Effect.andThen(chunkGiven, echoed), linesGiven ?? Effect.void)
  }
  return caller === undefined ? deliver : (chunk) => caller.provide(deliver(chunk))
}

/** Empties the queue. A later start with the job's key can replace the callbacks, so they are looked up for each chunk. */
export const runCallbacks = (
  { lineage, layer, report }: Entry,
  queue: ChunkQueue<OutputChunk>,
): Effect.Effect<never> => {
  if (lineage.callbacks.onChunks !== undefined) {
    return queue.runInBatches((chunks) =>
      Effect.map(lineage.callbacks.onChunks?.(chunks) ?? Effect.succeed([]), (all) => all.forEach(report)),
    )
  }
  let [callbacks, deliver] = [lineage.callbacks, deliverToCallbacks(layer.limits.lineBytes, report, lineage.callbacks)]
  return layer.layerTime.use(
    queue.run((chunk) => {
      if (callbacks !== lineage.callbacks) {
        callbacks = lineage.callbacks
        deliver = deliverToCallbacks(layer.limits.lineBytes, report, callbacks)
      }
      return deliver(chunk)
    }),
  )
}
