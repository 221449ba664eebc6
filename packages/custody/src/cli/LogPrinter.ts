import { Data, Effect } from "../effect.ts"
import { show } from "./hostStreams.ts"

export class CannotWrite extends Data.TaggedError("CannotWrite")<{
  readonly code: string | undefined
  readonly message: string
}> {}

/** A line is broken once this many bytes of it wait for its end. */
const longestLine = 2 ** 20

const newline = Buffer.from("\n")

const write = (data: Uint8Array): Effect.Effect<void, CannotWrite> =>
  Effect.mapError(show({ stream: "stdout", data }), ({ code, message }) => new CannotWrite({ code, message }))

/** Prints one job's log to stdout. With a prefix it writes only whole lines, so that other jobs can share stdout. */
export class LogPrinter {
  private readonly prefix: Buffer | undefined
  private held: Buffer = Buffer.alloc(0)
  private isInLine = false

  constructor(prefix: string | undefined) {
    this.prefix = prefix === undefined ? undefined : Buffer.from(prefix)
  }

  write(data: Uint8Array): Effect.Effect<void, CannotWrite> {
    return Effect.suspend(() => {
      this.isInLine = data.at(-1) !== newline[0]
      if (this.prefix === undefined) return write(data)
      const parts: Array<Buffer> = []
      let rest = Buffer.concat([this.held, data])
      for (let end; (end = rest.indexOf(newline) + 1) > 0; rest = rest.subarray(end))
        parts.push(this.prefix, rest.subarray(0, end))
      this.held = rest
      return Effect.andThen(write(Buffer.concat(parts)), rest.length < longestLine ? Effect.void : this.flush())
    })
  }

  /** Ends the last line, if it is unfinished. */
  endLine(): Effect.Effect<void, CannotWrite> {
    return Effect.suspend(() => (this.isInLine ? this.write(newline) : Effect.void))
  }

  /** Prints what has been held back. */
  flush(): Effect.Effect<void, CannotWrite> {
    return this.prefix === undefined ? Effect.void : this.endLine()
  }
}
