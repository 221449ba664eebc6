// The folder of sockets. Whoever can enter it can run commands as the user, so both sides check it before each use.
import { lstatSync, mkdirSync, statSync } from "node:fs"
import { isAbsolute, join } from "node:path"
import { Effect } from "../../effect.ts"
import type { Unavailable } from "../../model/errors.ts"
import { attempt } from "../../model/attempt.ts"
import { errnoOf } from "../../model/errno.ts"
import { unavailable } from "../wire/handshake.ts"

/** A socket's path may have 103 bytes on macOS, and its name takes up to 32. */
const longestFolder = 70

/**
 * MCP clients drop `XDG_RUNTIME_DIR` and `TMPDIR` from their servers' environment, and all processes must find the same
 * folder. So `/run/user/UID` is tried too, and `TMPDIR` is never used. The owner is checked, because after `su` or
 * `sudo -E` the variable names another user's folder.
 */
export const socketFolders = (uid: number): readonly [preferred: string, ...ReadonlyArray<string>] => {
  const inTmp = `/tmp/effect-custody-${uid}-sockets`
  const [preferred = inTmp, ...others] = [process.env.XDG_RUNTIME_DIR ?? "", `/run/user/${uid}`]
    .filter((folder) => isAbsolute(folder) && attempt(() => statSync(folder))?.uid === uid)
    .map((folder) => join(folder, "effect-custody"))
    .concat(inTmp)
  return [preferred, ...others]
}

const flawIn = (folder: string, uid: number): string | undefined => {
  if (Buffer.byteLength(folder) > longestFolder)
    return "has too long a path for a socket. Set a shorter XDG_RUNTIME_DIR"
  try {
    mkdirSync(folder, { mode: 0o700 })
  } catch (error) {
    if (errnoOf(error) !== "EEXIST") return `cannot be made (${errnoOf(error)})`
  }
  const stats = attempt(() => lstatSync(folder))
  if (stats?.isDirectory() !== true) return "is a link or a file. Remove it"
  if (stats.uid !== uid) return "is another user's. Set XDG_RUNTIME_DIR to a folder of your own"
  return (stats.mode & 0o077) === 0 ? undefined : "can be entered by other users. Remove it"
}

/** Makes a folder that was in use again, if the one above it is there, and says whether it can be trusted. */
export const restoreFolder = (folder: string): boolean => flawIn(folder, process.getuid?.() ?? -1) === undefined

export const notOnWindows = (): Unavailable => unavailable("Jobs in another process need a POSIX system. Use WSL.")

/** Makes the folder if it is missing. */
export const privateFolder: Effect.Effect<string, Unavailable> = Effect.suspend(() => {
  const uid = process.getuid?.()
  if (uid === undefined) return Effect.fail(notOnWindows())
  const [folder] = socketFolders(uid)
  const flaw = flawIn(folder, uid)
  return flaw === undefined
    ? Effect.succeed(folder)
    : Effect.fail(unavailable(`The folder of sockets, ${folder}, ${flaw}.`))
})
