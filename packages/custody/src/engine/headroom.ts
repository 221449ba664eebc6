// Checks for free descriptors, before the steps that the runtime does not survive without them.
import { closeSync, openSync } from "node:fs"
import { Effect } from "effect"
import { errnoOf } from "../model/errno.ts"

/** Whether the error says that descriptors have run out. */
export const isShortage = (error: unknown): boolean => ["EMFILE", "ENFILE"].includes(errnoOf(error))

/** Needs `count` descriptors, and then `high` more whose numbers are at least `floor`. */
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
 * Throws if there are too few for a spawn with this `stdio`. Each of Node's own pipes takes two, the first ever a third,
 * and the spawn two more. The child then copies each descriptor that moves to a higher number, to beyond all of `stdio`.
 * When only the spawn or the child lacks some, Node leaves its end of every pipe open for good.
 */
export const needRoomToSpawn = (stdio: ReadonlyArray<string | number>): void => {
  const pipes = stdio.filter((one) => one === "pipe").length
  const moved = stdio.filter((one, fd) => typeof one === "number" && one < fd).length
  if (pipes > 0) needDescriptors(2 * pipes + 3, moved, stdio.length)
}

/** Fails with the errno if there are too few to load a package. The runtime would remember that failure for good. */
export const roomToLoad: Effect.Effect<void, string> = Effect.try({ try: () => needDescriptors(4), catch: errnoOf })
