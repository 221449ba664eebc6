// Sends what the person types to a job, without waiting for one key's answer before the next.
import { Effect, FiberSet, type Scope } from "effect"
import type { Sighting } from "../../../remote/src/cli.ts"
import { hostLost } from "../findJob.ts"
import type { LeaveKey } from "./leaveKey.ts"

/** How long the keys before the leave key may take to reach a job that is not reading. */
const lastKeysWithin = "3 seconds"

export interface Keyboard {
  readonly readOnly: boolean
  readonly leaveKey?: LeaveKey
  readonly onRefused: (message: string) => void
}

/** Returns at the leave key, or at the end of stdin. It always reads on, so that no job can keep the person from leaving. */
export const forwardKeys = Effect.fnUntraced(function* (
  { host, row: { id } }: Sighting,
  { readOnly, leaveKey, onRefused }: Keyboard,
): Effect.fn.Return<void, never, Scope.Scope> {
  const calls = yield* FiberSet.make()
  const fork = yield* FiberSet.runtime(calls)()
  // Whoever shows the output reports a job that has ended, or a host that has gone.
  const send = (data: Buffer): void =>
    void fork(
      Effect.catch(
        host.ask((rpc) => rpc.type({ id, data }), hostLost),
        (error) => Effect.sync(() => error._tag === "Refused" && onRefused(error.message)),
      ),
    )
  const { stdin } = process
  yield* Effect.callback<void>((resume) => {
    const stopReading = (): void => void stdin.off("data", onKeys).pause()
    const leave = (): void => {
      stopReading()
      resume(Effect.void)
    }
    const onKeys = (keys: Buffer): void => {
      const end = leaveKey?.indexIn(keys) ?? -1
      if (!readOnly && end !== 0) send(end < 0 ? keys : keys.subarray(0, end))
      if (end >= 0) leave()
    }
    stdin.on("data", onKeys).on("end", leave).on("error", leave)
    return Effect.sync(stopReading)
  })
  if ((yield* Effect.timeoutOption(FiberSet.awaitEmpty(calls), lastKeysWithin))._tag === "None") {
    onRefused("The job is not reading its input.")
  }
})
