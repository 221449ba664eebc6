// The operations that read a job's log.
import { Effect } from "../../effect.ts"
import type { InvalidOptions } from "../../model/errors.ts"
import type { Read, ReadOptions, Search, SearchOptions } from "../../model/reading.ts"
import { invalid } from "../../model/validate.ts"
import { lastLines, readFrom } from "../../output/log/reads.ts"
import { searchLog } from "../../output/log/search.ts"
import type { Live } from "../Entry.ts"

const defaultReadBytes = 4 * 1024 * 1024

/** A cursor past the end must be another job's, and reading from it would silently skip output. */
export const checkCursor = ({ output: { log } }: Live, cursor: number): Effect.Effect<void, InvalidOptions> =>
  cursor > log.size
    ? Effect.fail(invalid("cursor", `it is past the end of the job's output, which is at ${log.size}`))
    : Effect.void

export const read = (live: Live, options: ReadOptions): Effect.Effect<Read, InvalidOptions> => {
  const { cursor = 0, maxBytes = defaultReadBytes } = options
  return Effect.andThen(checkCursor(live, cursor), readFrom(live.output, cursor, maxBytes))
}

export const tail = ({ output }: Live, lines: number): Effect.Effect<Read> => lastLines(output, lines, defaultReadBytes)

export const search = (
  live: Live,
  pattern: string | RegExp,
  options: SearchOptions,
): Effect.Effect<Search, InvalidOptions> =>
  Effect.andThen(checkCursor(live, options.cursor ?? 0), searchLog(live.output, pattern, options))
