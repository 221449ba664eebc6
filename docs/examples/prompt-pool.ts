// A pool of prompt windows. One is kept warm, so that a question shows at once. Each window in use is bound to the
// script that asks, so it closes however that script ends, and closing the window stops the script.
import { Console, Effect, Queue, type Scope } from "effect"
import { layer, sh, TerminalManager } from "effect-custody"

/** Stands for something that is slow to make, such as a native window. */
interface Window {
  readonly id: number
}

const makePool = Effect.gen(function* () {
  let count = 0
  const open = Effect.tap(
    Effect.sync((): Window => ({ id: ++count })),
    ({ id }) => Console.log(`window ${id} is warm`),
  )
  const close = ({ id }: Window): Effect.Effect<void> => Console.log(`window ${id} is closed`)

  const warm = yield* Queue.unbounded<Window>()
  const warmOne = Effect.flatMap(open, (window) => Queue.offer(warm, window))
  yield* Effect.acquireRelease(warmOne, () => Effect.flatMap(Queue.clear(warm), Effect.forEach(close)))

  const take: Effect.Effect<Window, never, Scope.Scope> = Effect.acquireRelease(
    Effect.tap(Queue.take(warm), warmOne),
    close,
  )
  return { take }
})

const program = Effect.gen(function* () {
  const terminals = yield* TerminalManager
  const pool = yield* makePool

  const ask = Effect.fn(function* (question: string) {
    const job = yield* terminals.start(sh`read -t 60 -p ${question} answer`, { pty: true })
    const window = yield* job.bind(pool.take, { stopOnRelease: true })
    const { output } = yield* job.waitFor({ text: question })
    yield* Console.log(`window ${window.value.id} shows: ${output}`)
    return { job, window }
  })

  const answered = yield* ask("Name?")
  yield* answered.job.write("Ada\r")
  yield* answered.job.wait

  const cancelled = yield* ask("Password?")
  yield* cancelled.job.press("Ctrl+C")
  yield* cancelled.job.wait

  const dismissed = yield* ask("Continue?")
  yield* dismissed.window.release
  yield* Console.log(`its script is ${(yield* dismissed.job.info).status}`)
})

await program.pipe(Effect.scoped, Effect.provide(layer()), Effect.runPromise)
