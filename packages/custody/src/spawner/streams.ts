// A process's descriptors as Streams and Sinks.
import { Array as Arr, Cause, Effect, Sink, Stream } from "effect"
import type { Failure } from "./failures.ts"
import type { Process } from "./Process.ts"
import type { Bytes, Port } from "./stages.ts"

/** A started stage. */
export interface Running {
  readonly process: Process
  readonly ports: ReadonlyArray<Port>
}

/** The bytes as they were written. Each goes to one reader, once. */
export const rawOutput = (process: Process, fd: number): Bytes =>
  Stream.fromPull(
    Effect.succeed(
      Effect.flatMap(process.read(fd), (chunks) =>
        Arr.isReadonlyArrayNonEmpty(chunks) ? Effect.succeed(chunks) : Cause.done(),
      ),
    ),
  )

/** What the descriptor's sink makes of the bytes, if it has one. */
export const output = ({ process, ports }: Running, fd: number): Bytes => {
  const sink = ports[fd]?.sink
  return sink === undefined ? rawOutput(process, fd) : Stream.transduce(rawOutput(process, fd), sink)
}

/** However the sink ends, it closes the descriptor, unless `endOnDone` is false. */
export const input = ({ process, ports }: Running, fd: number): Sink.Sink<void, Uint8Array, never, Failure> => {
  const { endOnDone = true, encoding = "utf-8" } = ports[fd] ?? {}
  const encode = (chunk: Uint8Array | string): Uint8Array =>
    typeof chunk === "string" ? Buffer.from(chunk, encoding) : chunk
  const sink = Sink.forEachArray((chunks: ReadonlyArray<Uint8Array>) => process.write(fd, chunks.map(encode)))
  return endOnDone ? Sink.ensuring(sink, process.end(fd)) : sink
}
