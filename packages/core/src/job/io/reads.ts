// The operations that read a job's log or its screen.
import { Effect } from "effect"
import { type InvalidOptions, Refused } from "../../model/errors.ts"
import type { Read, ReadOptions, Search, SearchOptions } from "../../model/reading.ts"
import type { Screen } from "../../model/Screen.ts"
import { invalid } from "../../model/validate.ts"
import { readFrom, readLastLines, searchLog } from "../../output/log/reads.ts"
import { redactScreen } from "../../output/redact/redactScreen.ts"
import type { Emulator } from "../../output/screen/emulator.ts"
import type { Live } from "../Entry.ts"

const defaultReadBytes = 4 * 1024 * 1024

/** A cursor past the end is another job's, and reading from it would skip output without a word. */
export const checkCursor = ({ output: { log } }: Live, cursor: number): Effect.Effect<void, InvalidOptions> =>
  cursor > log.size
    ? Effect.fail(invalid("cursor", `it is past the end of the job's output, which is at ${log.size}`))
    : Effect.void

export const read = (live: Live, options: ReadOptions): Effect.Effect<Read, InvalidOptions> => {
  const { cursor = 0, maxBytes = defaultReadBytes } = options
  return Effect.map(checkCursor(live, cursor), () => readFrom(live.output, cursor, maxBytes))
}

export const tail = ({ output }: Live, lines: number): Read => readLastLines(output, lines, defaultReadBytes)

export const search = (
  live: Live,
  pattern: string | RegExp,
  { cursor = 0, limit = 100 }: SearchOptions,
): Effect.Effect<Search, InvalidOptions> =>
  Effect.andThen(checkCursor(live, cursor), searchLog(live.output, pattern, cursor, limit))

export const withEmulator = <A>(
  { output }: Live,
  use: (emulator: Emulator) => Effect.Effect<A>,
): Effect.Effect<A, Refused> =>
  output.screen?.use(use) ??
  Effect.failSync(
    () => new Refused({ reason: "NotATerminal", message: "The job runs on pipes. Start it with pty: true." }),
  )

export const screen = (live: Live): Effect.Effect<Screen, Refused> =>
  withEmulator(live, ({ screen }) => Effect.sync(() => redactScreen(screen(), live.output.feed.secrets)))
