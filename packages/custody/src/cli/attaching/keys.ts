// Sends what the person types to a job, in order.
import { type Cause, Effect, Fiber, Queue, Stream } from "../../effect.ts"
import type { HostedJob } from "../../remote/viewing.ts"
import { type LeaveKey, parseLeaveKey } from "./leaveKey.ts"

/** How long the keys before the leave key may take to reach a job that is not reading. */
const lastKeysWithin = "3 seconds"

/** With this many bytes typed that the job has not taken, more are dropped. */
const mostWaiting = 16 * 2 ** 20

const notReading = "The job is not reading its input."

/** A viewer who only watches can also leave with this. */
const controlC = parseLeaveKey("ctrl+c")

export interface Keyboard {
  readonly readOnly: boolean
  readonly leaveKey?: LeaveKey
  readonly onRefused: (message: string) => void
}

/** Returns at the leave key, or at the end of stdin. It always reads on, so that no job can keep the person from leaving. */
export const forwardKeys = Effect.fnUntraced(function* (
  { host, row: { id } }: HostedJob,
  { readOnly, leaveKey, onRefused }: Keyboard,
): Effect.fn.Return<void> {
  const { stdin } = process
  const typed = yield* Queue.unbounded<Buffer, Cause.Done>()
  let waitingBytes = 0
  const send = (keys: Buffer): Effect.Effect<unknown> =>
    host.rpc.type({ id, keys }).pipe(
      Effect.catch((error) => Effect.sync(() => error._tag === "Refused" && onRefused(error.message))),
      Effect.map(() => (waitingBytes -= keys.length)),
    )
  const sending = yield* Effect.forkChild(Stream.runForEach(Stream.fromQueue(typed), send))

  yield* Effect.callback<void>((resume) => {
    const stopReading = (): void => void stdin.off("data", onKeys).pause()
    const leave = (): void => {
      stopReading()
      resume(Effect.void)
    }
    const onKeys = (all: Buffer): void => {
      const end = Math.max(leaveKey?.indexIn(all) ?? -1, readOnly ? (controlC?.indexIn(all) ?? -1) : -1)
      const keys = all.subarray(0, readOnly ? 0 : end < 0 ? all.length : end)
      if (waitingBytes > mostWaiting) onRefused(notReading)
      else if (keys.length > 0 && Queue.offerUnsafe(typed, keys)) waitingBytes += keys.length
      if (end >= 0) leave()
    }
    stdin.on("data", onKeys).on("end", leave).on("error", leave)
    return Effect.sync(stopReading)
  })
  yield* Queue.end(typed)
  yield* Effect.timeoutOrElse(Fiber.join(sending), {
    duration: lastKeysWithin,
    orElse: () => Effect.sync(() => onRefused(notReading)),
  })
})
