// A pipe whose two ends the host holds, until each has been handed to a child.
import { closeSync, constants, openSync } from "node:fs"
import { Effect, type Scope } from "../../effect.ts"
import { errnoOf } from "../../model/errno.ts"
import type { KernelPipe, PipeEnd } from "../Engine.ts"

interface HeldEnd extends PipeEnd {
  /** Gives the descriptor to the caller, who must close it. */
  readonly take: () => number
}

export interface HeldPipe extends KernelPipe {
  readonly read: HeldEnd
  readonly write: HeldEnd
  /** Whoever takes the writing end must call this once that is closed. */
  readonly onClosed?: (() => void) | undefined
}

const pipeEnd = (fd: number): HeldEnd => {
  let open = true
  return {
    _tag: "PipeEnd",
    descriptor: () => (open ? fd : undefined),
    take: () => {
      open = false
      return fd
    },
    close: () => {
      if (open) closeSync(fd)
      open = false
    },
  }
}

/**
 * Makes a pipe of the two descriptors that `open` gives, if it gives any. The scope closes them. If `open` throws, this
 * fails with the errno.
 */
export const holdPipe = (
  open: () => readonly [read: number, write: number] | undefined,
): Effect.Effect<HeldPipe | undefined, string, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.map(
      Effect.try({ try: open, catch: errnoOf }),
      (ends) => ends && { read: pipeEnd(ends[0]), write: pipeEnd(ends[1]) },
    ),
    (pipe) => Effect.sync(() => [pipe?.read, pipe?.write].forEach((end) => end?.close())),
  )

/**
 * Opens both ends of a pipe by its path, or throws and opens neither. `nonBlocking` names an end to make non-blocking.
 */
export const openEnds = (path: string, nonBlocking?: "read" | "write"): readonly [number, number] => {
  const { O_NONBLOCK, O_RDONLY, O_RDWR, O_WRONLY } = constants
  const opened: Array<number> = []
  // While this is open, neither end of a FIFO waits for the other.
  const both = openSync(path, O_RDWR)
  try {
    const read = openSync(path, O_RDONLY | (nonBlocking === "read" ? O_NONBLOCK : 0))
    opened.push(read)
    return [read, openSync(path, O_WRONLY | (nonBlocking === "write" ? O_NONBLOCK : 0))]
  } catch (error) {
    for (const fd of opened) closeSync(fd)
    throw error
  } finally {
    closeSync(both)
  }
}
