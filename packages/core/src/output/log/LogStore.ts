// All logs of one layer together: their total size and their age.
import { rmSync } from "node:fs"
import { join } from "node:path"
import { Clock, Effect, Fiber, Result, type Scope } from "effect"
import { attempt } from "../../common/attempt.ts"
import { Log } from "./Log.ts"
import { isStillOurs, logName, type OldLog, oldLogs, restoreFolder } from "./logFolder.ts"
import { Pulse } from "../../common/Pulse.ts"
import { makeWriter } from "./writers.ts"

export interface LogLimits {
  readonly logBytes: number
  readonly totalLogBytes: number
  /** In milliseconds. */
  readonly logAge: number
}

export interface LogStore {
  /** Makes the folder ready, if it is not yet. */
  readonly prepare: Effect.Effect<void>
  /** While the folder is not ready, a log still works, in memory. */
  readonly open: (id: string, report: (message: string) => void, inMemory?: boolean) => Log
  /** Deletes an ended job's log now. */
  readonly discard: (log: Log) => void
}

interface EndedLog {
  readonly writtenAt: number
  readonly remove: () => void
}

/**
 * The most logs of ended jobs to keep, however small they are. Each costs every host some memory, and time when it
 * starts.
 */
const mostEnded = 10_000

export const makeLogStore = Effect.fnUntraced(function* (
  folder: string,
  limits: LogLimits,
  prepareFolder: (folder: string) => Effect.Effect<void, string>,
): Effect.fn.Return<LogStore, never, Scope.Scope> {
  const clock = yield* Clock.Clock
  const writer = yield* makeWriter
  const running = new Set<Log>()
  /** Oldest first. */
  let ended = new Set<EndedLog>()
  const records = new WeakMap<Log, EndedLog>()
  let total = 0
  /** Why the folder cannot be used. */
  let obstacle: string | undefined = "its folder was not ready in time"
  const firstUse = new Pulse()

  const trim = (): void => {
    const expiry = clock.currentTimeMillisUnsafe() - limits.logAge
    for (const log of ended) {
      if (total <= limits.totalLogBytes && ended.size <= mostEnded && log.writtenAt >= expiry) break
      ended.delete(log)
      log.remove()
    }
    while (total > limits.totalLogBytes && running.size > 0) {
      const largest = [...running].reduce((a, b) => (b.stored > a.stored ? b : a))
      if (largest.stored === 0) break
      largest.shed()
    }
  }

  const charge = (bytes: number): void => {
    total += bytes
    if (bytes > 0 && total > limits.totalLogBytes) trim()
  }

  // Only a path is kept of an ended log, so that a long life of short jobs costs little memory.
  const remember = (paths: ReadonlyArray<string>, stored: number, writtenAt: number): EndedLog => ({
    writtenAt,
    remove: () => {
      total -= stored
      if (isStillOurs(folder)) for (const path of paths) attempt(() => rmSync(path, { force: true }))
    },
  })

  const onClose = (log: Log): void => {
    running.delete(log)
    if (log.stored > 0) {
      const record = remember(log.files, log.stored, clock.currentTimeMillisUnsafe())
      records.set(log, record)
      ended.add(record)
    }
    trim()
  }

  const open: LogStore["open"] = (id, report, inMemory = false) => {
    const startedAt = clock.currentTimeMillisUnsafe()
    const path = (): string => {
      if (obstacle !== undefined) throw obstacle
      restoreFolder(folder)
      return join(folder, logName(startedAt, writer, id))
    }
    const share = (): number => limits.totalLogBytes / running.size
    const log = new Log({ path, charge, share, onClose }, limits.logBytes, report, inMemory)
    if (!inMemory) running.add(log)
    return log
  }

  const inherit = (old: ReadonlyArray<OldLog>): void => {
    for (const { stored } of old) total += stored
    ended = new Set([...old.map(({ path, stored, writtenAt }) => remember([path], stored, writtenAt)), ...ended])
    trim()
  }

  const inheriting = yield* firstUse
    .until(() => obstacle === undefined)
    .pipe(Effect.andThen(oldLogs(folder)), Effect.map(inherit), Effect.forkScoped)
  // Otherwise hosts that live for one command, as the CLI does, would never delete anything.
  yield* Effect.addFinalizer(() =>
    obstacle === undefined ? Effect.timeoutOption(Fiber.await(inheriting), "1 second") : Effect.void,
  )

  const prepare = Effect.suspend(() =>
    obstacle === undefined
      ? Effect.void
      : Effect.map(Effect.result(prepareFolder(folder)), (prepared) => {
          obstacle = Result.isFailure(prepared) ? prepared.failure : undefined
          firstUse.fire()
        }),
  )

  const discard = (log: Log): void => {
    const record = records.get(log)
    if (record !== undefined && ended.delete(record)) record.remove()
    log.forget()
  }

  return { prepare, open, discard }
})
