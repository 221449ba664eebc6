// Runs a RegExp that may take long on a thread of its own, where it cannot stall the host and can be abandoned.
// The timeout of `node:vm` is no substitute: Bun lets the match finish first, and Node aborts if it is out of descriptors.
import { isDeepStrictEqual } from "node:util"
import type { Worker } from "node:worker_threads"
import { Effect, Fiber, Semaphore } from "../../effect.ts"
import { errnoOf } from "../../model/errno.ts"

/** Which text matched, and where in it the match starts and ends. */
export type Hit = readonly [text: number, start: number, end: number]

/** The milliseconds that one request may take. */
const timeLimit = 2000
/** The milliseconds after which a thread without work ends. */
const idleMillis = 1000

const program = `
const { parentPort } = process.getBuiltinModule("node:worker_threads")
parentPort.on("message", ({ source, flags, texts }) => {
  parentPort.postMessage("began")
  const pattern = new RegExp(source, flags)
  parentPort.postMessage(texts.flatMap((text, index) => {
    const match = pattern.exec(text)
    return match === null ? [] : [[index, match.index, match.index + match[0].length]]
  }))
})`

let thread: Worker | undefined
let timer: NodeJS.Timeout | undefined
const oneAtATime = Semaphore.makeUnsafe(1)

const endThread = (): void => {
  clearTimeout(timer)
  void thread?.removeAllListeners("message").terminate()
  thread?.unref()
  thread = undefined
}

const startThread = (): Worker => {
  const { Worker } = process.getBuiltinModule("node:worker_threads")
  // An error that comes after its request was abandoned must not be thrown at the host.
  return new Worker(program, { eval: true, execArgv: [], env: {} }).on("error", () => {})
}

const ask = ({ source, flags }: RegExp, texts: ReadonlyArray<string>): Effect.Effect<ReadonlyArray<Hit>, string> =>
  Effect.flatMap(
    Effect.try({ try: () => (thread ??= startThread()), catch: (error) => `found no thread (${errnoOf(error)})` }),
    (worker) =>
      Effect.callback((resume) => {
        const giveUp = (why: string): void => {
          worker.off("error", onError)
          endThread()
          resume(Effect.fail(why))
        }
        const onError = (error: unknown): void => giveUp(`failed (${errnoOf(error)})`)
        // The timer may be due only because the host was busy, so an answer that is waiting is read first.
        const onLate = (): void => {
          timer = setTimeout(giveUp, 10, `did not finish within ${timeLimit / 1000} seconds`)
        }
        const onMessage = (hits: ReadonlyArray<Hit> | "began"): void => {
          clearTimeout(timer)
          timer = hits === "began" ? setTimeout(onLate, timeLimit) : setTimeout(endThread, idleMillis).unref()
          if (hits === "began") return
          worker.off("message", onMessage).off("error", onError).unref()
          resume(Effect.succeed(hits))
        }
        clearTimeout(timer)
        worker.on("message", onMessage).on("error", onError).ref()
        worker.postMessage({ source, flags, texts }, [])
      }),
  )

/** The last request that failed. A wait that was cut short looks once more, and must not take the time limit twice. */
let lastFailure: { readonly request: ReadonlyArray<string>; readonly why: string } | undefined

const askOnce = (pattern: RegExp, texts: ReadonlyArray<string>): Effect.Effect<ReadonlyArray<Hit>, string> => {
  const request = [String(pattern), ...texts]
  const before = lastFailure
  return Effect.suspend(() =>
    lastFailure !== undefined && lastFailure !== before && isDeepStrictEqual(lastFailure.request, request)
      ? Effect.fail(lastFailure.why)
      : Effect.tapError(ask(pattern, texts), (why) => Effect.sync(() => (lastFailure = { request, why }))),
  )
}

/**
 * The first match in each text. It fails with the end of a sentence that says why there is no answer. An interruption
 * leaves a request that has begun to finish, since ending the thread would make the next request start a new one.
 */
export const matchOnThread = (
  pattern: RegExp,
  texts: ReadonlyArray<string>,
): Effect.Effect<ReadonlyArray<Hit>, string> =>
  Effect.uninterruptibleMask((restore) =>
    restore(oneAtATime.take(1)).pipe(
      Effect.andThen(
        Effect.forkDetach(Effect.ensuring(askOnce(pattern, texts), oneAtATime.release(1)), { startImmediately: true }),
      ),
      Effect.flatMap((request) => restore(Fiber.join(request))),
    ),
  )
