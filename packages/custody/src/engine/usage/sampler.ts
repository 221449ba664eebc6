// One timer samples every measured tree. A busy tree is sampled at each tick. Idle trees take turns, so that their cost
// does not grow with their number, unless the machine's memory has grown by enough to put one near its limit.
import { attempt } from "../../model/attempt.ts"
import { machineMemory } from "./memory.ts"

export interface SampledTree {
  /** Gives whether the tree has changed since the last sample. Never rejects. */
  readonly sample: () => Promise<boolean>
  /** The bytes that it may still take before it passes its limit. */
  readonly headroom: () => number
}

interface Timing {
  due: number
  pause: number
  /** When the last sample was taken, if it found no change. */
  idleAt: number
  /** The machine's lowest memory use since the last sample. */
  lowestUse: number
  sampling: boolean
}

/** The period of the timer. All times here are in milliseconds. */
const tick = 100
/**
 * The pause of an idle tree, for each tree that is measured. It starts at `first`, and doubles until it reaches `last`,
 * or `withLimit` for a tree with a memory limit.
 */
const idleTurn = { first: 40, withLimit: 120, last: 250 }
/** The pause of an idle tree without a limit grows to at least this, however few trees there are. */
const idlePause = 2000
/** A busy tree waits ten times as long as its sample took, up to this. */
const longestBusyPause = 400

const timings = new Map<SampledTree, Timing>()
let timer: NodeJS.Timeout | undefined

const sample = async (tree: SampledTree, timing: Timing, now: number): Promise<void> => {
  timing.sampling = true
  const changed = await tree.sample()
  const { size } = timings
  const longest = tree.headroom() === Infinity ? Math.max(idlePause, size * idleTurn.last) : size * idleTurn.withLimit
  const busyPause = Math.min(Math.max(10 * (performance.now() - now), tick), longestBusyPause)
  timing.pause = changed ? busyPause : Math.min(2 * Math.max(timing.pause, size * idleTurn.first), longest)
  timing.due = now + timing.pause - tick / 2
  timing.idleAt = changed ? -Infinity : now
  timing.sampling = false
}

const onTick = (): void => {
  const now = performance.now()
  let machine: number | undefined
  for (const [tree, timing] of timings) {
    const headroom = tree.headroom()
    const used = headroom === Infinity ? 0 : (machine ??= attempt(machineMemory) ?? 0)
    timing.lowestUse = Math.min(timing.lowestUse, used)
    // Trees may have been added since its pause was set.
    const due = Math.max(timing.due, timing.idleAt + timings.size * idleTurn.first)
    if (timing.sampling || (now < due && used - timing.lowestUse < 0.75 * headroom)) continue
    timing.lowestUse = used
    void sample(tree, timing, now)
  }
}

/** Samples the subject until the function that it gives has been called. It never keeps the host alive. */
export const keepSampling = (tree: SampledTree): (() => void) => {
  timings.set(tree, { due: 0, pause: tick, idleAt: -Infinity, lowestUse: Infinity, sampling: false })
  timer ??= setInterval(onTick, tick).unref()
  return () => {
    if (!timings.delete(tree) || timings.size > 0) return
    clearInterval(timer)
    timer = undefined
  }
}
