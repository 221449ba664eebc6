// The folder of logs, which other hosts may share: making it, naming files in it, and finding what dead hosts left.
import { existsSync } from "node:fs"
import { lstat, mkdir, readdir, rm } from "node:fs/promises"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { Effect } from "effect"
import { errnoOf } from "../engine/errno.ts"

export const defaultLogFolder = (): string => join(tmpdir(), `effect-custody-${process.getuid?.() ?? "logs"}`)

/** Makes the folder, private to the user. Fails with the reason why it cannot be used. */
export const prepareFolder = (folder: string): Effect.Effect<void, string> =>
  Effect.tryPromise({
    try: () => mkdir(folder, { recursive: true, mode: 0o700 }).then(() => lstat(folder)),
    catch: errnoOf,
  }).pipe(
    // Anyone can make a name in the temporary folder before we do.
    Effect.filterOrFail(
      (stats) => folder !== defaultLogFolder() || (stats.isDirectory() && stats.uid === (process.getuid?.() ?? 0)),
      () => `${folder} is a link, or another user's`,
    ),
    Effect.asVoid,
  )

/** Sorts by age, and tells which host writes it. */
export const logName = (now: number, id: string): string =>
  `${new Date(now).toISOString().replace(/[-:]|\.\d+/g, "")}-${process.pid}-${id}.log`

const logNames = /^\d{8}T\d{6}Z-(\d+)-job-[\w-]+\.log(?:\.\d+)?$/

const isRunning = (pid: number): boolean => {
  if (process.platform === "linux") return existsSync(`/proc/${pid}`)
  try {
    return process.kill(pid, 0)
  } catch (error) {
    return errnoOf(error) === "EPERM"
  }
}

export interface OldLog {
  readonly path: string
  readonly stored: number
  readonly writtenAt: number
}

/**
 * Deletes the logs of dead hosts that were last written before `expiry`, and gives the others, oldest first. A running
 * host's logs are its own business, and a file of any other name is never touched.
 */
export const sweepFolder = Effect.fnUntraced(function* (folder: string, expiry: number) {
  const kept: Array<OldLog> = []
  const running = new Map<string, boolean>()
  const names = yield* Effect.tryPromise(() => readdir(folder)).pipe(Effect.orElseSucceed((): Array<string> => []))
  for (const name of names.sort()) {
    const host = logNames.exec(name)?.[1]
    if (host === undefined) continue
    if (!running.has(host)) running.set(host, isRunning(Number(host)))
    if (running.get(host) === true) continue
    const path = join(folder, name)
    yield* Effect.ignore(
      Effect.tryPromise(async () => {
        const { size, mtimeMs } = await lstat(path)
        if (mtimeMs < expiry) await rm(path)
        else kept.push({ path, stored: size, writtenAt: mtimeMs })
      }),
    )
  }
  return kept
})
