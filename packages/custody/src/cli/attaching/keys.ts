// Sends what the person types to a job, without waiting for one key to arrive before the next.
import { Effect } from "effect"
import type { Host } from "../../remote/cli.ts"
import { type LeaveKey, parseLeaveKey } from "./leaveKey.ts"

/** How long the keys before the leave key may take to reach a job that is not reading. */
const lastKeysWithin = "3 seconds"

/** A viewer who only watches can also leave with this. */
const controlC = parseLeaveKey("ctrl+c")

export interface Keyboard {
  readonly readOnly: boolean
  readonly leaveKey?: LeaveKey
  readonly onRefused: (message: string) => void
}

/** Returns at the leave key, or at the end of stdin. It always reads on, so that no job can keep the person from leaving. */
export const forwardKeys = Effect.fnUntraced(function* (
  { rpc, wire }: Host,
  { readOnly, leaveKey, onRefused }: Keyboard,
): Effect.fn.Return<void> {
  const { stdin } = process
  yield* Effect.callback<void>((resume) => {
    const stopReading = (): void => void stdin.off("data", onKeys).pause()
    const leave = (): void => {
      stopReading()
      resume(Effect.void)
    }
    const onKeys = (keys: Buffer): void => {
      const end = Math.max(leaveKey?.indexIn(keys) ?? -1, readOnly ? (controlC?.indexIn(keys) ?? -1) : -1)
      if (!readOnly) wire.sendBytes(end < 0 ? keys : keys.subarray(0, end))
      if (end >= 0) leave()
    }
    stdin.on("data", onKeys).on("end", leave).on("error", leave)
    return Effect.sync(stopReading)
  })
  yield* Effect.timeoutOrElse(Effect.ignore(rpc.typed()), {
    duration: lastKeysWithin,
    orElse: () => Effect.sync(() => onRefused("The job is not reading its input.")),
  })
})
