// From the `stdin` option to the bytes that a backend feeds to the job.
import { Predicate, Stream } from "../effect.ts"
import type { Callbacks } from "./Callbacks.ts"
import { type CommandOptions, isInputFile } from "../model/options.ts"

const endsInHalfCharacter = /[\ud800-\udbff]$/

/** Half of a surrogate pair at the end of a string waits for the other half, which would not encode by itself. */
const encoded = (stream: Stream.Stream<unknown, string>): Stream.Stream<Uint8Array, string> =>
  Stream.mapAccumArray(
    stream,
    () => "",
    (half, chunks) => {
      const bytes: Array<Uint8Array> = []
      for (const chunk of chunks) {
        if (Predicate.isString(chunk)) {
          const text = half + chunk
          half = endsInHalfCharacter.test(text.slice(-1)) ? text.slice(-1) : ""
          bytes.push(Buffer.from(text.slice(0, text.length - half.length)))
        } else if (Predicate.isUint8Array(chunk)) {
          bytes.push(half === "" ? chunk : Buffer.concat([Buffer.from(half), chunk]))
          half = ""
        } else throw new TypeError("it gave something other than a string or bytes")
      }
      return [half, bytes]
    },
    { onHalt: (half) => (half === "" ? [] : [Buffer.from(half)]) },
  )

/** A file is handed to the child, and so is no concern of the backend's. */
export const bytesFor = (stdin: CommandOptions["stdin"]): Callbacks["stdin"] => {
  if (stdin === undefined || isInputFile(stdin)) return undefined
  if (stdin === "") return "empty"
  return encoded(Stream.isStream(stdin) ? Stream.mapError(stdin, String) : Stream.succeed(stdin))
}
