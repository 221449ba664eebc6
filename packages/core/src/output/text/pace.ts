// The host's budget for rendering, reading and matching. All jobs share it, since they share one event loop.
import { setImmediate } from "node:timers"
import { Effect, Exit } from "effect"

/** Does one slice of some work, and says whether there is more. */
type Step = () => boolean

/** The milliseconds of one turn of the event loop after which no further slice begins. */
const budget = 8

let spent = 0
let turnIsOpen = false
/** The steps that wait, by the job that they are for. Jobs take turns, so one with many readers delays no other. */
const waiting = new Map<object, Set<Step>>()

const enqueue = (job: object, step: Step): void =>
  void waiting.set(job, (waiting.get(job) ?? new Set<Step>()).add(step))

const nextTurn = (): void => {
  spent = 0
  turnIsOpen = false
  for (const [job, steps] of waiting) {
    if (spent >= budget) break
    const [step] = steps
    waiting.delete(job)
    if (step === undefined) continue
    steps.delete(step)
    if (steps.size > 0) waiting.set(job, steps)
    if (take(step)) enqueue(job, step)
  }
}

const take = (step: Step): boolean => {
  if (!turnIsOpen) setImmediate(nextTurn)
  turnIsOpen = true
  const began = performance.now()
  const more = step()
  spent += performance.now() - began
  return more
}

/** Takes steps now while the budget lasts, and the rest in later turns, by rotation with all other work. */
export const inTurn = (job: object, step: Step): void => {
  while (spent < budget) if (!take(step)) return
  enqueue(job, step)
}

/** Does the work within the budget. */
export const paced = <A>(job: object, start: () => Iterator<void, A, void>): Effect.Effect<A> =>
  Effect.callback((resume) => {
    const work = start()
    const advance = (): Exit.Exit<A> | undefined => {
      try {
        const next = work.next()
        return next.done === true ? Exit.succeed(next.value) : undefined
      } catch (defect) {
        return Exit.die(defect)
      }
    }
    const step = (): boolean => {
      const exit = advance()
      if (exit !== undefined) resume(exit)
      return exit === undefined
    }
    inTurn(job, step)
    return Effect.sync(() => waiting.get(job)?.delete(step))
  })

/** Does work that is a single slice within the budget. */
export const inOneSlice = <A>(job: object, work: () => A): Effect.Effect<A> =>
  paced(job, () => ({ next: () => ({ done: true, value: work() }) }))
