// Feeds a job the input that its options gave, and then the end of it.
import { Cause, Effect, Predicate, Stream } from "effect"
import type { Entry, Live } from "../Entry.ts"
import type { Callbacks } from "../../backend/Plan.ts"
import { wantsInput } from "../wait/prompt.ts"
import { send } from "./controls.ts"

/**
 * A terminal cannot be closed from this side: end of input is a key, which each read uses up. So it is typed whenever
 * the job waits for a line. A program in raw mode sees it as Ctrl+D, which it may ignore, so it gets only a few.
 */
const endTerminalInput = Effect.fnUntraced(function* (live: Live) {
  let leftForRawMode = 10
  while (true) {
    yield* Effect.tapError(wantsInput(live), () => live.input.end)
    const canonical = yield* live.tree.terminal?.canonical ?? Effect.succeed(true)
    if (canonical || leftForRawMode-- > 0) yield* live.input.end
    else yield* Effect.sleep(100)
  }
})

const isChunk = (input: unknown): input is string | Uint8Array =>
  Predicate.isString(input) || Predicate.isUint8Array(input)

export const feedStdin = (entry: Entry, live: Live, stdin: NonNullable<Callbacks["stdin"]>): Effect.Effect<void> => {
  const write = (chunk: string | Uint8Array): Effect.Effect<boolean, string> =>
    send(live, chunk).pipe(
      Effect.as(true),
      // A program need not read all of its input.
      Effect.catch((error) => (error.reason === "InputClosed" ? Effect.succeed(false) : Effect.fail(error.message))),
    )
  const writeAll: Effect.Effect<unknown, string> = isChunk(stdin)
    ? write(stdin)
    : Stream.runForEachWhile(Stream.mapError(stdin, String), (chunk) =>
        isChunk(chunk) ? write(chunk) : Effect.fail("it gave something other than a string or bytes"),
      )

  return Effect.matchCauseEffect(stdin === "" ? Effect.void : entry.layer.layerTime.use(writeAll), {
    onSuccess: () => Effect.ignore(live.tree.terminal === undefined ? live.input.end : endTerminalInput(live)),
    // Closing the input now would pass half of it off as the whole.
    onFailure: (cause) => {
      entry.report(`The job's stdin failed: ${String(Cause.squash(cause))}`)
      return Effect.ignore(entry.stop({ reason: "input" }))
    },
  })
}
