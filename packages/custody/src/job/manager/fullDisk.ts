// A child writes its files itself, and many programs ignore a write that fails. So a success is checked afterwards.
import { randomUUID } from "node:crypto"
import { realpathSync, rmSync, statfsSync, statSync, writeFileSync } from "node:fs"
import { dirname, join, resolve } from "node:path"
import { attempt } from "../../model/attempt.ts"
import { errnoOf } from "../../model/errno.ts"
import type { Entry } from "../Entry.ts"

/** A disk that reports less room than this is tried, since what it reports leaves out what is kept for root. */
const littleRoom = 1024 * 1024

const isFull = (file: string): boolean => {
  if (!statSync(file).isFile()) return file === "/dev/full"
  const { bavail, bsize, blocks } = statfsSync(file)
  if (blocks === 0 || bavail * bsize >= littleRoom) return false
  const trial = join(dirname(file), `.custody-${randomUUID()}`)
  try {
    writeFileSync(trial, Buffer.alloc(bsize), { flag: "wx" })
    return false
  } catch (error) {
    return errnoOf(error) === "ENOSPC" || bavail === 0
  } finally {
    attempt(() => rmSync(trial, { force: true }))
  }
}

/** Fails a job that has exited with 0 and left one of its files on a full disk. Call it once its leftovers have gone. */
export const checkDisks = ({ plan, state, redact }: Entry): void => {
  const { io, cwd } = plan.spec
  if (io._tag === "Pty") return
  const paths = io.fds.slice(1).flatMap((fd) => (typeof fd === "object" && fd._tag === "File" ? [fd.path] : []))
  const path = paths.find((path) => attempt(() => isFull(realpathSync(resolve(cwd, path)))))
  if (path === undefined) return
  const message = redact(`It exited with code 0, but the disk of ${path} is full, so that file may be cut short.`)
  state.apply({ _tag: "FailedAfterExit", error: { reason: "DiskFull", code: "ENOSPC", message } })
}
