// Opens one file for a child, in a way that can be undone.
import {
  type BigIntStats,
  closeSync,
  constants,
  fstatSync,
  openSync,
  readlinkSync,
  readSync,
  realpathSync,
  statSync,
  unlinkSync,
} from "node:fs"
import { dirname, resolve } from "node:path"
import { getSystemErrorMap } from "node:util"
import { Duplex } from "node:stream"
import { Effect, type Scope } from "../../effect.ts"
import { attempt } from "../../model/attempt.ts"
import { errnoOf } from "../../model/errno.ts"
import { isShortage } from "../descriptorLimit.ts"
import type { SpawnError } from "../../model/errors.ts"
import type { FileFd, Spec } from "../Engine.ts"
import { cannotStart, spawnError } from "../locate.ts"
import { spawnScript } from "../spawn.ts"
import { withUmask } from "../umask.ts"

export interface OpenFile extends Pick<FileFd, "mode" | "path"> {
  readonly fd: number
  readonly stats: BigIntStats
  /** Its real path, if it did not exist before. */
  readonly created: string | undefined
}

const standard = ["/dev/stdin", "/dev/stdout", "/dev/stderr"]
const byNumber = /^\/(?:dev|proc\/self)\/fd\/(\d+)$/

/** The host's standard descriptor that this path names. Reopening it would lose its offset, and fail for a socket. */
export const standardDescriptor = (path: string): number | undefined =>
  [0, 1, 2].find((fd) => path === standard[fd] || byNumber.exec(path)?.[1] === `${fd}`)

/** Whether two descriptions are of one file. */
export const isSameFile = (one: BigIntStats, other: BigIntStats | undefined): boolean =>
  one.dev === other?.dev && one.ino === other.ino

/** Whether the path names the file that the host has open as this descriptor. */
export const isOpenAs = (path: string, fd: number): boolean =>
  attempt(() => isSameFile(fstatSync(fd, { bigint: true }), statSync(path, { bigint: true }))) === true

/** At most this many bytes of a file, from its start or from a position. */
export const readPart = (path: string, length: number, position: bigint | null = null): Buffer => {
  const fd = openSync(path, "r")
  try {
    const bytes = Buffer.alloc(length)
    return bytes.subarray(0, readSync(fd, bytes, 0, length, position))
  } finally {
    closeSync(fd)
  }
}

/** `resolve` would drop a final slash, and follow ".." without regard to links. */
export const pathFrom = (folder: string, path: string): string =>
  process.platform === "win32" ? resolve(folder, path) : path.startsWith("/") ? path : `${folder}/${path}`

const realPath = (path: string): string | undefined => attempt(() => realpathSync.native(path))

const descriptorFolders = ["/dev/fd", "/proc/self/fd", "/proc/thread-self/fd"]

/** The system follows at most 40 links. */
const leadsToDescriptor = (path: string, linksLeft: number = 40): boolean => {
  const folder = realPath(dirname(path))
  if (folder === undefined || linksLeft < 0) return false
  if (descriptorFolders.map(realPath).includes(folder)) return true
  const target = attempt(() => readlinkSync(path))
  return target !== undefined && leadsToDescriptor(pathFrom(folder, target), linksLeft - 1)
}

/**
 * Whether the path leads to one of the host's descriptors, or is another name for its stdin or stdout, which may carry
 * a protocol. A device such as /dev/null is everybody's, and so is any other file that the host merely has open.
 */
export const isHostDescriptor = (path: string): boolean =>
  standardDescriptor(path) !== undefined ||
  leadsToDescriptor(path) ||
  [0, 1].some((fd) => isOpenAs(path, fd) && !fstatSync(fd).isCharacterDevice())

/** The error for a file that cannot be used. */
export const badFile = (
  spec: Spec,
  { path, mode }: Pick<FileFd, "mode" | "path">,
  code: string,
  why?: string,
): SpawnError => {
  if (isShortage(code)) return spawnError(spec, code)
  const cause = why ?? [...getSystemErrorMap().values()].find(([name]) => name === code)?.[1] ?? code
  const purpose = mode === "read" ? "reading" : "writing"
  return cannotStart(spec, "BadFile", code, `${path} cannot be opened for ${purpose} (${cause})`)
}

const open = (path: string, mode: FileFd["mode"], exists: boolean): OpenFile => {
  const { O_APPEND, O_CREAT, O_NOCTTY, O_NONBLOCK, O_RDONLY, O_WRONLY } = constants
  const access = mode === "read" ? O_RDONLY : O_WRONLY | O_CREAT | (mode === "append" ? O_APPEND : 0)
  const fd = openSync(path, access | O_NOCTTY | O_NONBLOCK)
  const created = exists || mode === "read" ? undefined : attempt(() => realpathSync(path))
  return { path, mode, fd, created, stats: fstatSync(fd, { bigint: true }) }
}

/** Removes a file that a failed start made, unless someone else has written or replaced it since. */
export const removeIfNew = ({ created, stats }: OpenFile): void => {
  if (created === undefined) return
  const now = attempt(() => statSync(created, { bigint: true }))
  if (isSameFile(stats, now) && now?.size === 0n) attempt(() => unlinkSync(created))
}

/** Opens the file until the scope closes. It truncates nothing. */
export const openFile = Effect.fnUntraced(function* (
  spec: Spec,
  { mode, path: given }: FileFd,
): Effect.fn.Return<OpenFile, SpawnError, Scope.Scope> {
  const path = pathFrom(spec.cwd, given)
  const refuse = (code: string): SpawnError => badFile(spec, { path, mode }, code)
  const before = attempt(() => statSync(path))
  if (before?.isDirectory()) return yield* refuse("EISDIR")
  if (before?.isFIFO() && !byNumber.test(path)) yield* Effect.mapError(awaitPeer(path, mode === "read"), refuse)
  return yield* Effect.acquireRelease(
    Effect.try({
      try: () => withUmask(spec, () => open(path, mode, before !== undefined)),
      catch: (error) => refuse(errnoOf(error)),
    }),
    ({ fd }) => Effect.sync(() => attempt(() => closeSync(fd))),
  )
})

/**
 * Opens the FIFO and reports that on descriptor 3. It kills itself when that descriptor ends, as when the host dies.
 */
const fifoScript = (redirection: string): string =>
  `{ read -r _ <&3; kill -9 -$$; } & exec 4${redirection}"$1"; echo >&3; wait`

/**
 * Waits until the other side of a FIFO has been opened, and holds this side open until the scope closes. Opening a FIFO
 * blocks, and a blocked thread of the host cannot be cancelled, so an `sh` process does the waiting.
 *
 * The wait also ends if this side cannot be opened, and the caller's own attempt then finds the cause. It fails with
 * the errno if `sh` cannot be started.
 */
const awaitPeer = (path: string, reading: boolean): Effect.Effect<void, string, Scope.Scope> => {
  const spawn = Effect.try({
    try: () =>
      spawnScript("custody-fifo", fifoScript(reading ? "<" : ">>"), ["ignore", "ignore", "ignore", "pipe"], [path]),
    catch: errnoOf,
  })
  return Effect.flatMap(
    Effect.acquireRelease(spawn, (child) =>
      Effect.sync(() => {
        child.unref()
        child.stdio?.[3]?.destroy()
      }),
    ),
    (child) =>
      Effect.callback<void, string>((resume) => {
        const channel = child.stdio?.[3]
        child.on("error", (error) => resume(Effect.fail(errnoOf(error))))
        child.on("exit", () => resume(Effect.void)).ref()
        if (channel instanceof Duplex) channel.on("data", () => resume(Effect.void))
      }),
  )
}
