// The parts of a start that stay with the caller, because they are code. A backend calls them, and passes only data.
import { Context, Effect, Scope, type Stream } from "../effect.ts"
import type { CommandOptions, LeftoverProcess } from "../model/options.ts"
import type { Line, OutputChunk } from "../model/reading.ts"

/** The context of a job's caller, such as its logger and its span. The job keeps it only while that caller owns it. */
export class CallerContext {
  private context: Context.Context<never> | undefined

  constructor(context: Context.Context<never>) {
    this.context = Context.omit(Scope.Scope)(context)
  }

  readonly provide = <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
    Effect.suspend(() => (this.context === undefined ? effect : Effect.provideContext(effect, this.context)))

  readonly release = (): void => {
    this.context = undefined
  }
}

export interface Callbacks extends Pick<CommandOptions, "onOutput" | "onLine"> {
  /** Prints the lines of one chunk. */
  readonly echo?: ((lines: ReadonlyArray<Line>) => Effect.Effect<void, Error>) | undefined
  /** The backend releases it when the caller no longer owns the job. */
  readonly caller?: CallerContext | undefined
  /**
   * Replaces `onOutput`, `onLine` and `echo` for a caller in another process. It takes a batch of chunks, and gives the
   * messages of any callbacks that failed.
   */
  readonly onChunks?: ((chunks: ReadonlyArray<OutputChunk>) => Effect.Effect<ReadonlyArray<string>>) | undefined
  /** Is told when one of those three has failed. */
  readonly onFailure?: ((message: string) => void) | undefined
  readonly stdin?: "empty" | Stream.Stream<Uint8Array, string> | undefined
  /** Waits until the caller of a streamed plan has gone. */
  readonly readerGone?: Effect.Effect<void> | undefined
  /** Gives, for each process, a `LeftoverAction` or else a message that says why the policy failed. */
  readonly leftovers?: ((all: ReadonlyArray<LeftoverProcess>) => Effect.Effect<ReadonlyArray<string>>) | undefined
}

export const wantsOutput = ({ onOutput, onLine, echo, onChunks }: Callbacks): boolean =>
  (onOutput ?? onLine ?? echo ?? onChunks) !== undefined

/** Within a job's `stdin`, this is that job. Another job's output that is read there must leave nothing out. */
export const ReadingJob = Context.Reference<
  { readonly addSecrets: (secrets: ReadonlyArray<string>) => Effect.Effect<void> } | undefined
>("effect-custody/ReadingJob", { defaultValue: () => undefined })
