// One timer samples every measured tree. A busy tree is sampled at each tick. Idle trees take turns, so that their cost
// does not grow with their number, unless the machine's memory has grown by enough to put one near its limit.
import { attempt } from "../../model/attempt.ts"
import { machineMemory } from "./memory.ts"

export interface Subject {
  /** Gives whether the tree has changed since the last sample. Never rejects. */
  readonly sample: () => Promise<boolean>
  /** The bytes that it may still take before it passes its limit. */
  readonly headroom: () => number
}

interface Schedule {
  due: number
  pause: number
  /** When the last sample was taken, if it found no change. */
  idleAt: number
  /** The least that the machine has held since the last sample. */
  floor: number
  sampling: boolean
}

/** Milliseconds, as are the times below. */
const tick = 100
/** An idle tree waits at least the first of these for each tree that is measured, and in time the last. */
const idleTurn = { first: 40, withLimit: 120, last: 250 }
/** An idle tree without a limit comes to wait this long, even if it is the only one. */
const idlePause = 2000
/** A busy tree waits ten times as long as its sample took, up to this. */
const longestBusyPause = 400

const subjects = new Map<Subject, Schedule>()
let timer: NodeJS.Timeout | undefined

const sample = async (subject: Subject, schedule: Schedule, now: number): Promise<void> => {
  schedule.sampling = true
  const changed = await subject.sample()
  const { size } = subjects
  const longest =
    subject.headroom() === Infinity ? Math.max(idlePause, size * idleTurn.last) : size * idleTurn.withLimit
  const busyPause = Math.min(Math.max(10 * (performance.now() - now), tick), longestBusyPause)
  schedule.pause = changed ? busyPause : Math.min(2 * Math.max(schedule.pause, size * idleTurn.first), longest)
  schedule.due = now + schedule.pause - tick / 2
  schedule.idleAt = changed ? -Infinity : now
  schedule.sampling = false
}

const onTick = (): void => {
  const now = performance.now()
  let machine: number | undefined
  for (const [subject, schedule] of subjects) {
    const headroom = subject.headroom()
    const used = headroom === Infinity ? 0 : (machine ??= attempt(machineMemory) ?? 0)
    schedule.floor = Math.min(schedule.floor, used)
    // Trees may have been added since its pause was set.
    const due = Math.max(schedule.due, schedule.idleAt + subjects.size * idleTurn.first)
    if (schedule.sampling || (now < due && used - schedule.floor < 0.75 * headroom)) continue
    schedule.floor = used
    void sample(subject, schedule, now)
  }
}

/** Samples the subject until the function that it gives has been called. It never keeps the host alive. */
export const keepSampling = (subject: Subject): (() => void) => {
  subjects.set(subject, { due: 0, pause: tick, idleAt: -Infinity, floor: Infinity, sampling: false })
  timer ??= setInterval(onTick, tick).unref()
  return () => {
    if (!subjects.delete(subject) || subjects.size > 0) return
    clearInterval(timer)
    timer = undefined
  }
}
