// The host's budget for long synchronous work. All jobs and recordings share it, since they share one event loop.
// Work is done for an owner, such as a job. The owner that has had the least time goes next, so a little work never
// waits for much, and a job with many readers delays no other.
import { performance } from "node:perf_hooks"
import { setImmediate } from "node:timers"
import { Effect, Exit, Scheduler } from "effect"

/** Work that yields wherever it could pause. */
export type Steps<A> = Generator<void, A, void>

/** Takes one step of some work, and says whether there is more. */
type Step = () => boolean

/** The milliseconds of one turn of the event loop after which no further step begins, and those of one slice of steps. */
const [budget, slice] = [5, 1]

/** When the budget of this turn runs out. It counts from the first step, and so includes what is done between steps. */
let deadline = Infinity
const waiting = new Map<object, Array<Step>>()
/** The milliseconds that each owner has had. */
const used = new WeakMap<object, number>()
/**
 * The time that the last chosen owner had used by then. Every owner counts as having used at least this, so an idle one
 * cannot save up time.
 */
let floor = 0

const usedBy = (owner: object): number => Math.max(floor, used.get(owner) ?? 0)

const enqueue = (owner: object, step: Step): void => {
  if (waiting.get(owner)?.push(step) === undefined) waiting.set(owner, [step])
}

const takeSlice = (owner: object, step: Step): boolean => {
  const [began, usedBefore] = [performance.now(), usedBy(owner)]
  if (deadline === Infinity) setImmediate(nextTurn)
  deadline = Math.min(deadline, began + budget)
  let [hasMore, took] = [true, 0]
  while (hasMore && took < slice) {
    hasMore = step()
    took = performance.now() - began
  }
  used.set(owner, usedBefore + took)
  return hasMore
}

const nextTurn = (): void => {
  deadline = Infinity
  while (performance.now() < deadline && waiting.size > 0) {
    const [owner, steps] = [...waiting].reduce((least, next) => (usedBy(next[0]) < usedBy(least[0]) ? next : least))
    floor = usedBy(owner)
    const step = steps.shift()
    if (steps.length === 0) waiting.delete(owner)
    if (step !== undefined && takeSlice(owner, step)) enqueue(owner, step)
  }
}

/** Takes steps now while the budget lasts, and the rest in later turns. One owner's works take turns. */
export const inTurn = (owner: object, step: Step): void => {
  while (performance.now() < deadline && !waiting.has(owner)) if (!takeSlice(owner, step)) return
  enqueue(owner, step)
}

/** Does the work without a pause, outside the budget. */
export const atOnce = <A>(steps: Iterator<void, A, void>): A => {
  for (let next = steps.next(); ; next = steps.next()) if (next.done === true) return next.value
}

/** Does the work within the budget, by default for the calling fiber. An interruption takes effect between two steps. */
export const inSlices = <A>(work: () => Iterator<void, A, void>, owner?: object): Effect.Effect<A> =>
  Effect.withFiber((fiber) => {
    const steps = work()
    // `Effect.runSync` cannot wait for a later turn.
    if (fiber.getRef(Scheduler.Scheduler).executionMode === "sync") return Effect.succeed(atOnce(steps))
    const advance = (): Exit.Exit<A> | undefined => {
      try {
        const next = steps.next()
        return next.done === true ? Exit.succeed(next.value) : undefined
      } catch (defect) {
        return Exit.die(defect)
      }
    }
    return Effect.callback<A>((resume) => {
      let isInterrupted = false
      inTurn(owner ?? fiber, () => {
        if (isInterrupted) return false
        const exit = advance()
        if (exit !== undefined) resume(exit)
        return exit === undefined
      })
      return Effect.sync(() => (isInterrupted = true))
    })
  })

/** Does work that is a single step within the budget. */
export const inOneSlice = <A>(work: () => A, owner?: object): Effect.Effect<A> =>
  inSlices(() => ({ next: () => ({ done: true, value: work() }) }), owner)
