import { Context, type Effect, type Stream } from "effect"
import type { Spec } from "../engine/Engine.ts"
import type { CommandOptions, LeftoverAction, LeftoverProcess } from "../model/options.ts"
import type { OutputChunk } from "../model/reading.ts"
import type { JobInfo } from "../model/Result.ts"

/** All that is decided about a job before it starts, as plain data. Times are milliseconds, and `Infinity` is never. */
export interface Plan extends Pick<CommandOptions, "name" | "owner" | "key" | "stopOrder"> {
  readonly kind: JobInfo["kind"]
  /** Redacted, for people. */
  readonly command: string
  /** The same for each stage of a pipeline. */
  readonly stages?: ReadonlyArray<string> | undefined
  /** What two starts with one key must agree on. */
  readonly identity?: string | undefined
  readonly spec: Spec
  readonly timeout?: number | undefined
  readonly idleTimeout?: number | undefined
  readonly linger: number
  /** What becomes of leftovers. Without it, `Callbacks.leftovers` decides, or else they are stopped. */
  readonly leftovers?: "auto" | LeftoverAction | undefined
  readonly secrets: ReadonlyArray<string>
  /** Set unless the output is UTF-8 already. */
  readonly transcode?: string | undefined
  readonly withBytes?: boolean | undefined
  /** The cap on each stream of the result, in place of the layer's. */
  readonly maxBuffer?: number | undefined
  /**
   * Where the log is: in memory, in memory until it spills to a file that goes with the layer, or in a file that is
   * kept. The caller may discard one that is temporary.
   */
  readonly log: "memory" | "spill" | "kept" | "temporary"
  /** Whether the caller takes the result's stdout as its data, so that nothing needs all of it for display. */
  readonly needsStdout?: boolean | undefined
  /** Whether the caller will read stdout as a stream, which must then be kept for it from the first byte. */
  readonly streamed?: boolean | undefined
  /** Whether the caller gets a `Job`, which it may use after its scope has closed. */
  readonly givesJob?: boolean | undefined
  /** For the spawners, whose callers read the descriptors themselves. Such output is neither logged nor masked, and leftovers live until the caller's scope closes. */
  readonly raw?: {
    /** Whether output is read only for `linger` after the leader's exit, and not until its last writer has gone. */
    readonly endsAfterLinger: boolean
    /** Whether an exit code other than 0 stops the rest of the tree. */
    readonly stopOnFailure: boolean
    /** The kernel pipe to a pipeline's next stage, as `/proc` names it. */
    readonly pipeToNext?: string | undefined
  }
}

/** Has a job mask these secrets too, since its input may hold them. */
export type TellReader = (secrets: ReadonlyArray<string>) => Effect.Effect<void>

/** A backend sets it while it runs a job's `stdin`, where a job's output within that must not leave anything out. */
export const ReadingJob = Context.Reference<TellReader | undefined>("effect-custody/ReadingJob", {
  defaultValue: () => undefined,
})

/** The parts of a start that stay with the caller. The backend pulls from them or calls them, and passes only data. */
export interface Callbacks extends Pick<CommandOptions, "onOutput" | "onLine"> {
  /**
   * Replaces `onOutput` and `onLine` for a caller in another process. It takes a batch of chunks, and gives the
   * messages of any callbacks that failed.
   */
  readonly onChunks?: ((chunks: ReadonlyArray<OutputChunk>) => Effect.Effect<ReadonlyArray<string>>) | undefined
  /** Is told when `onOutput` or `onLine` has failed. */
  readonly onFailure?: ((message: string) => void) | undefined
  readonly stdin?: "empty" | Stream.Stream<Uint8Array, string> | undefined
  /** The value of `ReadingJob` within `stdin`. */
  readonly tellReader?: TellReader | undefined
  /** Waits until the caller of a streamed plan has gone. */
  readonly readerGone?: Effect.Effect<void> | undefined
  /** Gives, for each process, a `LeftoverAction` or else a message that says why the policy failed. */
  readonly leftovers?: ((all: ReadonlyArray<LeftoverProcess>) => Effect.Effect<ReadonlyArray<string>>) | undefined
}
