// Keeps all logs of one layer within the limits on their total size and their age.
import { existsSync, rmSync } from "node:fs"
import { join } from "node:path"
import { Clock, Effect, Fiber, type Scope } from "../../effect.ts"
import { attempt } from "../../model/attempt.ts"
import { Log } from "./Log.ts"
import { ensureFolder, isStillOurs, logName, type OldLog, oldLogs } from "./logFolder.ts"
import { Condition } from "../../model/Condition.ts"
import { makeWriter } from "./writers.ts"

export interface LogLimits {
  readonly logBytes: number
  readonly totalLogBytes: number
  /** In milliseconds. */
  readonly logAge: number
}

export interface LogStore {
  /**
   * With a `smallUpTo` of 0 the log is a file, which is kept. Otherwise it stays in memory up to that size, and then
   * spills to a file that goes when the store closes.
   */
  readonly open: (id: string, report: (message: string) => void, smallUpTo: number) => Log
  /** Deletes an ended job's log now. */
  readonly discard: (log: Log) => void
}

interface EndedLog {
  readonly writtenAt: number
  readonly isSpill: boolean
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
): Effect.fn.Return<LogStore, never, Scope.Scope> {
  const clock = yield* Clock.Clock
  const writer = yield* makeWriter
  const running = new Set<Log>()
  /** Oldest first. */
  let ended = new Set<EndedLog>()
  const records = new WeakMap<Log, EndedLog>()
  let total = 0
  /** Whether a job has run, and has found the folder there. */
  let isInUse: boolean | undefined
  const firstUse = new Condition()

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
  const remember = (paths: ReadonlyArray<string>, stored: number, writtenAt: number, isSpill = false): EndedLog => ({
    writtenAt,
    isSpill,
    remove: () => {
      total -= stored
      if (isStillOurs(folder)) for (const path of paths) attempt(() => rmSync(path, { force: true }))
    },
  })

  const onClose = (log: Log, isSpill: boolean): void => {
    running.delete(log)
    if (log.stored > 0) {
      const record = remember(log.files, log.stored, clock.currentTimeMillisUnsafe(), isSpill)
      records.set(log, record)
      ended.add(record)
    }
    trim()
  }

  const open: LogStore["open"] = (id, report, smallUpTo) => {
    const startedAt = clock.currentTimeMillisUnsafe()
    const isSpill = smallUpTo > 0
    const path = (): string => {
      ensureFolder(folder)
      running.add(log)
      return join(folder, logName(startedAt, writer, id, isSpill))
    }
    const share = (): number => limits.totalLogBytes / (running.size + (running.has(log) ? 0 : 1))
    const place = { path, charge, share, onClose: () => onClose(log, isSpill) }
    const log: Log = new Log(place, limits.logBytes, report, smallUpTo)
    if (!isSpill) running.add(log)
    isInUse ??= existsSync(folder)
    firstUse.fire()
    return log
  }

  const addOldLogs = (old: ReadonlyArray<OldLog>): void => {
    for (const { stored } of old) total += stored
    ended = new Set([...old.map(({ path, stored, writtenAt }) => remember([path], stored, writtenAt)), ...ended])
    trim()
  }

  const scanning = yield* firstUse
    .until(() => isInUse === true)
    .pipe(Effect.andThen(oldLogs(folder)), Effect.map(addOldLogs), Effect.forkScoped)
  // Closing waits for the scan of old logs. Otherwise a host that lives for one command, as the CLI does, would never
  // delete any.
  yield* Effect.addFinalizer(() => {
    for (const log of ended) if (log.isSpill) log.remove()
    return isInUse ? Effect.timeoutOption(Fiber.await(scanning), "1 second") : Effect.void
  })

  const discard = (log: Log): void => {
    const record = records.get(log)
    if (record !== undefined && ended.delete(record)) record.remove()
    log.forget()
  }

  return { open, discard }
})
