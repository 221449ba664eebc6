// Connects the user's terminal to a job's own.
import { Deferred, Effect, Queue, type Scope, Stream } from "../effect.ts"
import type { Job } from "../Job.ts"
import { hostSize, rawMode, signals } from "./hostStreams.ts"
import { suspendUntilForeground, untilForeground, untilSuspended } from "./jobControl.ts"

/** Stdin is paused afterwards, because to read a terminal from the background would suspend the CLI. */
const keys: Stream.Stream<Uint8Array> = Stream.callback((queue) => {
  const offer = (data: Uint8Array): void => void Queue.offerUnsafe(queue, data)
  return Effect.acquireRelease(
    Effect.sync(() => process.stdin.on("data", offer).resume()),
    () => Effect.sync(() => process.stdin.off("data", offer).pause()),
  )
})

type OnKeys = (data: Uint8Array) => void

const connectUntilSuspended = Effect.fnUntraced(function* (job: Job, onKeys: OnKeys, onConnected: Effect.Effect<void>) {
  const resize = Effect.suspend(() => Effect.ignore(job.resize(hostSize())))
  const ctrlZ = yield* Deferred.make<void>()
  const forward = (data: Uint8Array): Effect.Effect<void> => {
    onKeys(data)
    if (data.includes(0x1a)) Deferred.doneUnsafe(ctrlZ, Effect.void)
    return Effect.ignore(job.write(data))
  }
  yield* rawMode
  yield* Effect.forkScoped(Stream.runForEach(keys, forward))
  yield* Effect.forkScoped(
    Stream.runForEach(signals(["SIGWINCH"]), () => resize),
    { startImmediately: true },
  )
  if (process.platform === "win32") return yield* Effect.never
  // The size may have changed while we were not in the foreground, and Node reads it only on this signal.
  process.kill(process.pid, "SIGWINCH")
  yield* onConnected
  yield* untilSuspended(Deferred.await(ctrlZ), job)
  // What the program wrote last, to give the screen back, may still be on its way.
  yield* Effect.sleep(50)
}, Effect.scoped)

/**
 * Keys pass through untouched, the job's size follows, and the host's terminal answers the program's queries. Call it
 * straight after the start, so that it answers the first one too.
 */
export const mirrorTerminal = Effect.fnUntraced(function* (
  job: Job,
  onKeys: OnKeys,
): Effect.fn.Return<never, never, Scope.Scope> {
  // A terminal that has hung up fails whatever is asked of it.
  process.stdin.on("error", () => {})
  // While a viewer reads, the job's own emulator answers nothing. The bytes are dropped, since a snapshot would clear
  // the user's screen and `onOutput` shows the same output.
  if (process.stdout.isTTY)
    yield* Effect.forkScoped(Effect.ignore(Stream.runDrain(job.attach)), { startImmediately: true })
  if (process.platform !== "win32") yield* untilForeground
  yield* connectUntilSuspended(job, onKeys, Effect.void)
  const resume = Effect.ignore(job.signal("SIGCONT", { to: "leader" }))
  return yield* Effect.forever(Effect.andThen(suspendUntilForeground, connectUntilSuspended(job, onKeys, resume)))
})
