// The `Job` that callers get: a thin face on an entry of the table.
import { Deferred, Effect, Option, Schema, Stream } from "effect"
import * as Is from "../model/validate.ts"
import type { InvalidOptions, StopFailed } from "../model/errors.ts"
import { readFrom, readLastLines, searchLog, step } from "../output/log/reads.ts"
import { gapMarker } from "../output/text/text.ts"
import { bind } from "./bind.ts"
import { controls } from "../job/io/controls.ts"
import type { Entry, Hold, Live } from "../job/Entry.ts"
import type { Job, StopOptions } from "./Job.ts"
import type { Output } from "../job/io/Output.ts"
import { detach, detachOnSuccess } from "../job/ownership/start.ts"
import type { Result } from "../model/Result.ts"
import type { Runtime } from "../job/Runtime.ts"
import { Pattern, waitFor } from "../job/wait/waitFor.ts"

const defaultReadBytes = 4 * 1024 * 1024

const Cursor = Is.wholeNumber(0)
const validRead = Is.validator(
  "options",
  Is.optionsOf({ cursor: Cursor, maxBytes: Is.wholeNumber(4, 256 * 1024 * 1024) }),
)
const validLines = Is.validator("lines", Is.wholeNumber(1))
const validPattern = Is.validator("pattern", Pattern)
const validSearch = Is.validator("options", Is.optionsOf({ cursor: Cursor, limit: Is.wholeNumber(1) }))
const validStop = Is.validator(
  "options",
  Is.optionsOf({ grace: Is.FiniteDuration, reason: Schema.Literals(["requested", "timeout", "idle", "limit"]) }),
)

const follow = (output: Output): Stream.Stream<Uint8Array> =>
  Stream.paginate(0, (cursor) =>
    Effect.map(
      output.changed.until(() => output.complete || output.log.size > cursor),
      () => {
        const { dropped, bytes } = output.log.slice(cursor, step)
        const chunks = [Buffer.from(dropped > 0 ? gapMarker(dropped) : ""), bytes].filter(({ length }) => length > 0)
        return [chunks, chunks.length === 0 ? Option.none() : Option.some(cursor + dropped + bytes.length)]
      },
    ),
  )

/** A cursor past the end is another job's, and reading from it would skip output without a word. */
const checkCursor = ({ log }: Output, cursor: unknown): Effect.Effect<void, InvalidOptions> =>
  Effect.suspend(() =>
    typeof cursor === "number" && cursor > log.size
      ? Effect.fail(Is.invalid("cursor", `it is past the end of the job's output, which is at ${log.size}`))
      : Effect.void,
  )

/** Stops the jobs at once. Their endings count as delivered only if all are, since a failure gives no results. */
export const stopJobs = Effect.fnUntraced(function* (
  { table }: Runtime,
  entries: ReadonlyArray<Entry>,
  options: StopOptions = {},
): Effect.fn.Return<ReadonlyArray<Result>, StopFailed | InvalidOptions> {
  const { reason = "requested", grace } = yield* validStop(options)
  const stop = Effect.suspend(() => {
    const outcomes = entries.map((entry) =>
      entry.requestStop(reason, grace === undefined ? undefined : Is.toMillis(grace)),
    )
    return Effect.flatMap(Effect.forEach(outcomes, Effect.exit), (exits) => Effect.all(exits))
  })
  return yield* table.notices.unlessDelivered(entries, stop, () => true)
})

export const makeJob = (runtime: Runtime, entry: Entry, live: Live, hold?: Hold): Job => {
  const { notices } = runtime.table
  const { output } = live
  return {
    id: entry.id,
    pid: live.tree.pid,
    info: Effect.sync(() => entry.info),
    wait: notices.unlessDelivered([entry], Deferred.await(entry.ended), () => true),
    stop: (options) => Effect.andThen(stopJobs(runtime, [entry], options), Deferred.await(entry.ended)),
    detach: detach(runtime, entry, hold),
    detachOnSuccess: detachOnSuccess(runtime, entry, hold),
    ...controls(entry, live),
    read: Effect.fnUntraced(function* (options = {}) {
      const { cursor = 0, maxBytes = defaultReadBytes } = yield* validRead(options)
      yield* checkCursor(output, cursor)
      return readFrom(output, cursor, maxBytes)
    }),
    tail: (lines) => Effect.map(validLines(lines), () => readLastLines(output, lines, defaultReadBytes)),
    search: Effect.fnUntraced(function* (pattern, options = {}) {
      const { cursor = 0, limit = 100 } = yield* Effect.andThen(validPattern(pattern), validSearch(options))
      yield* checkCursor(output, cursor)
      return yield* searchLog(output, pattern, cursor, limit)
    }),
    output: follow(output),
    waitFor: (options) =>
      notices.unlessDelivered(
        [entry],
        Effect.andThen(checkCursor(output, options?.cursor), waitFor(entry, live, runtime.limits.textBytes, options)),
        ({ reason }) => reason === "ended",
      ),
    bind: (resource, options) => bind(entry, resource, options?.stopOnRelease ?? false),
  }
}
