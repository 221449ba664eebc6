// Long synchronous work, written as a generator that yields wherever it could pause.
import { Effect } from "effect"

export type Steps<A> = Generator<void, A, void>

/** How many milliseconds work may run before the event loop gets a turn. */
const slice = 8

/** Does the work, and lets the event loop run in between. */
export const inSlices = Effect.fnUntraced(function* <A>(work: () => Steps<A>): Effect.fn.Return<A> {
  const steps = work()
  for (let began = performance.now(); ;) {
    const step = steps.next()
    if (step.done === true) return step.value
    if (performance.now() - began < slice) continue
    yield* Effect.yieldNow
    began = performance.now()
  }
})

/** Does the work without a pause. */
export const atOnce = <A>(steps: Steps<A>): A => {
  while (true) {
    const step = steps.next()
    if (step.done === true) return step.value
  }
}
