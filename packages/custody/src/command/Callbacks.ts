// The parts of a start that stay with the caller, because they are code. A backend calls them, and passes only data.
import { Context, type Effect, type Stream } from "../effect.ts"
import type { CommandOptions, LeftoverProcess } from "../model/options.ts"
import type { OutputChunk } from "../model/reading.ts"

export interface Callbacks extends Pick<CommandOptions, "onOutput" | "onLine"> {
  /**
   * Replaces `onOutput` and `onLine` for a caller in another process. It takes a batch of chunks, and gives the
   * messages of any callbacks that failed.
   */
  readonly onChunks?: ((chunks: ReadonlyArray<OutputChunk>) => Effect.Effect<ReadonlyArray<string>>) | undefined
  /** Is told when `onOutput` or `onLine` has failed. */
  readonly onFailure?: ((message: string) => void) | undefined
  readonly stdin?: "empty" | Stream.Stream<Uint8Array, string> | undefined
  /** Waits until the caller of a streamed plan has gone. */
  readonly readerGone?: Effect.Effect<void> | undefined
  /** Gives, for each process, a `LeftoverAction` or else a message that says why the policy failed. */
  readonly leftovers?: ((all: ReadonlyArray<LeftoverProcess>) => Effect.Effect<ReadonlyArray<string>>) | undefined
}

/** Within a job's `stdin`, this is that job. Another job's output that is read there must leave nothing out. */
export const ReadingJob = Context.Reference<
  { readonly addSecrets: (secrets: ReadonlyArray<string>) => Effect.Effect<void> } | undefined
>("effect-custody/ReadingJob", { defaultValue: () => undefined })
