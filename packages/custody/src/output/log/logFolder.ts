// The folder of logs, which other hosts may share: making it, naming files in it, and finding what others left.
import { lstatSync, mkdirSync, rmSync, type Stats } from "node:fs"
import { readdir } from "node:fs/promises"
import { tmpdir } from "node:os"
import { basename, join } from "node:path"
import { Effect } from "../../effect.ts"
import { attempt } from "../../model/attempt.ts"
import { isWriterAlive, writerNames } from "./writers.ts"

const defaultName = (): string => `effect-custody-${process.getuid?.() ?? "logs"}`

export const defaultLogFolder = (): string => join(tmpdir(), defaultName())

/** Anyone can create our name in the temporary folder, either before we do or after a cleaner has removed ours. */
const isOurs = (folder: string, stats: Stats | undefined): boolean =>
  basename(folder) !== defaultName() || (stats?.isDirectory() === true && stats.uid === (process.getuid?.() ?? 0))

const notOurs = (folder: string): string => `${folder} is a link, or another user's`

/** Whether the folder can still be trusted. */
export const isStillOurs = (folder: string): boolean =>
  isOurs(
    folder,
    attempt(() => lstatSync(folder)),
  )

/** Makes the folder, private to the user, unless it is there. Throws the reason why it cannot be used. */
export const ensureFolder = (folder: string): void => {
  const stats = attempt(() => lstatSync(folder))
  if (stats?.isDirectory() === true && isOurs(folder, stats)) return
  mkdirSync(folder, { recursive: true, mode: 0o700 })
  if (!isStillOurs(folder)) throw notOurs(folder)
}

/** The name sorts by age, and tells who writes the log. A spill is a log that lasts only as long as its writer. */
export const logName = (now: number, writer: string, id: string, isSpill: boolean): string =>
  `${new Date(now).toISOString().replace(/[-:]|\.\d+/g, "")}-${writer}-${id}.${isSpill ? "spill" : "log"}`

const logNames = new RegExp(String.raw`^\d{8}T\d{6}Z-(${writerNames.source})-job-[\w-]+\.(log|spill)(?:\.\d+)?$`)

export interface OldLog {
  readonly path: string
  readonly stored: number
  readonly writtenAt: number
}

/** Files are examined synchronously, which is ten times as fast, and this many between yields. */
const batch = 200

/**
 * Deletes the spills of writers that are gone, and returns their logs, oldest first. A living writer cleans up its own
 * logs, and a file of any other name is never touched.
 */
export const oldLogs = Effect.fnUntraced(function* (folder: string): Effect.fn.Return<ReadonlyArray<OldLog>> {
  const found: Array<OldLog> = []
  const alive = new Map<string, boolean>()
  const names = yield* Effect.tryPromise(() => readdir(folder)).pipe(Effect.orElseSucceed((): Array<string> => []))
  for (const [index, name] of names.entries()) {
    if (index % batch === batch - 1) yield* Effect.yieldNow
    const [, writer, kind] = logNames.exec(name) ?? []
    if (writer === undefined) continue
    if (!alive.has(writer)) alive.set(writer, isWriterAlive(writer))
    if (alive.get(writer) === true) continue
    const path = join(folder, name)
    if (kind === "spill" && isStillOurs(folder)) attempt(() => rmSync(path))
    const stats = attempt(() => lstatSync(path))
    if (stats !== undefined) found.push({ path, stored: stats.size, writtenAt: stats.mtimeMs })
  }
  return found.sort((a, b) => a.writtenAt - b.writtenAt)
})
