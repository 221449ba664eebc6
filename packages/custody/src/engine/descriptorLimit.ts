// Copes with the host's limit on open descriptors: it checks for room before the steps that the runtime does not survive
// without it, and keeps one descriptor in reserve.
import { closeSync, openSync } from "node:fs"
import { Effect } from "../effect.ts"
import { errnoOf } from "../model/errno.ts"
import { attempt } from "../model/attempt.ts"

/** Whether the error says that descriptors have run out. */
export const isShortage = (error: unknown): boolean => ["EMFILE", "ENFILE"].includes(errnoOf(error))

/** Throws unless `count` descriptors can be opened, and then `high` more whose numbers are at least `floor`. */
const needDescriptors = (count: number, high = 0, floor = 0): void => {
  if (process.platform === "win32") return
  const opened: Array<number> = []
  try {
    for (let lacking = high; opened.length < count || lacking > 0;) {
      const fd = openSync("/dev/null", "r")
      if (opened.push(fd) > count && fd >= floor) lacking--
    }
  } catch (error) {
    if (isShortage(error)) throw error
  } finally {
    for (const fd of opened) closeSync(fd)
  }
}

/**
 * Throws if too few descriptors are free for a spawn with this `stdio`. Each of Node's own pipes takes two, the first
 * pipe ever takes a third, and the spawn takes two more. The child then copies each descriptor that moves to a higher
 * number to a place beyond all of `stdio`. If only the spawn or the child runs out, Node leaks its end of every pipe.
 */
export const needRoomToSpawn = (stdio: ReadonlyArray<string | number>): void => {
  const pipes = stdio.filter((one) => one === "pipe").length
  const moved = stdio.filter((one, fd) => typeof one === "number" && one < fd).length
  if (pipes > 0) needDescriptors(2 * pipes + 3, moved, stdio.length)
}

/** Fails with the errno if too few descriptors are free to load a package. The runtime would cache a failed load. */
export const roomToLoad: Effect.Effect<void, string> = Effect.try({ try: () => needDescriptors(4), catch: errnoOf })

const claims = new Set<unknown>()
let reserve: number | undefined

const refill = (): void => {
  reserve ??= attempt(() => openSync("/dev/null", "r"))
}

const spend = (): void => {
  if (reserve !== undefined) closeSync(reserve)
  reserve = undefined
}

/**
 * Keeps one descriptor in reserve for reading `/proc`, until the returned function is called. Without it, a job that
 * ends while the host has no free descriptor would seem to have left nothing behind. All engines share the reserve.
 */
export const claimReserve = (): (() => void) => {
  const release = (): void => {
    if (claims.delete(release) && claims.size === 0) spend()
  }
  claims.add(release)
  refill()
  return release
}

/** Runs a read that needs one descriptor and closes it again, with the reserve if there is no other. */
export const withReserve = <A>(read: () => A): A => {
  try {
    return read()
  } catch (error) {
    if (reserve === undefined || !isShortage(error)) throw error
    spend()
    return read()
  } finally {
    if (claims.size > 0) refill()
  }
}
