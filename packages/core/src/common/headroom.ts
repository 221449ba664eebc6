// Checks for free descriptors, before the steps that the runtime does not survive without them.
import { closeSync, openSync } from "node:fs"
import { Effect } from "effect"
import { errnoOf } from "./errno.ts"

/** Whether the error says that descriptors have run out. */
export const isShortage = (error: unknown): boolean => ["EMFILE", "ENFILE"].includes(errnoOf(error))

const needDescriptors = (count: number): void => {
  if (process.platform === "win32") return
  const opened: Array<number> = []
  try {
    while (opened.length < count) opened.push(openSync("/dev/null", "r"))
  } catch (error) {
    if (isShortage(error)) throw error
  } finally {
    for (const fd of opened) closeSync(fd)
  }
}

/**
 * Throws if there are too few for a spawn with this many of Node's own pipes. Each takes two, the first ever a third,
 * and the spawn two more. When only those last are lacking, Node leaves its end of every pipe open for good.
 */
export const needRoomToSpawn = (pipes: number): void => needDescriptors(pipes === 0 ? 0 : 2 * pipes + 3)

/** Fails with the errno if there are too few to load a package. The runtime would remember that failure for good. */
export const roomToLoad: Effect.Effect<void, string> = Effect.try({ try: () => needDescriptors(4), catch: errnoOf })
