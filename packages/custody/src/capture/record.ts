// One capture from start to end: a job, a recorder of its frames, a player of its events and the bounds on its time.
import { Effect, Fiber, type Scope } from "../effect.ts"
import type { CaptureRequest } from "../job/Backend.ts"
import { spawnError } from "../engine/locate.ts"
import { endingOf } from "../job/manager/lifecycle.ts"
import { afterKill } from "../job/manager/stopTree.ts"
import { startJob } from "../job/ownership/start.ts"
import type { Runtime } from "../job/Runtime.ts"
import { silence } from "../job/wait/silence.ts"
import type { Capture, Frame, Limit } from "../model/Capture.ts"
import { type LaunchError, type StopFailed, Unavailable } from "../model/errors.ts"
import type { OutputChunk } from "../model/reading.ts"
import type { JobInfo, Result } from "../model/Result.ts"
import { redactScreen } from "../output/redact/redactScreen.ts"
import { loadEmulator } from "../output/screen/emulator.ts"
import { maskOutput } from "./masking.ts"
import { Player, type RunningCapture } from "./Player.ts"
import { Recorder } from "./Recorder.ts"
import { finalScreen } from "./replay.ts"

type OnFrame = (frame: Frame) => Effect.Effect<void>

/**
 * Waits until a limit is hit. The limits on time do not apply once the program has ended and its leftovers are being
 * stopped.
 */
const firstLimit = (
  { entry, live, recorder }: RunningCapture,
  durationMs: number,
  idleMs: number,
): Effect.Effect<void> => {
  const hitWhileRunning = (limit: Limit): Effect.Effect<never> =>
    Effect.suspend(() => {
      if (entry.state.phase._tag === "Running") recorder.hit(limit)
      return Effect.never
    })
  const idle = silence(entry.layer.time, live, idleMs, () => live.output.lastActivityAt)
  return Effect.raceAllFirst([
    recorder.limited,
    Effect.andThen(entry.layer.time.sleep(durationMs), hitWhileRunning("duration")),
    ...(idleMs < durationMs ? [Effect.andThen(idle, hitWhileRunning("idle"))] : []),
  ])
}

/**
 * Starts passing frames to `onFrame`, and gives an effect that fails if that does. Call it before the job starts, so
 * that its finalizer runs after the job's and waits for the last frames.
 */
const startDelivery = Effect.fnUntraced(function* (
  { time }: Runtime,
  recorder: Recorder,
  onFrame: OnFrame,
): Effect.fn.Return<Effect.Effect<never>, never, Scope.Scope> {
  const failed = Fiber.join(yield* Effect.forkScoped(recorder.deliver(onFrame)))
  const settled = Effect.raceFirst(recorder.allDelivered, Effect.exit(failed))
  yield* Effect.addFinalizer(() => time.use(Effect.timeoutOption(settled, afterKill)))
  return failed
})

const warningsOf = ({ leftovers, survivors, diagnostics }: Result): ReadonlyArray<string> => [
  ...leftovers.map(({ command }) => `The program left a process behind, which was stopped: ${command}`),
  ...survivors.map(({ pid, command }) => `Process ${pid} could not be ended: ${command}`),
  ...diagnostics,
]

/** Runs a scenario. The job belongs to the scope. */
export const record = Effect.fnUntraced(function* (
  runtime: Runtime,
  { plan, scenario }: CaptureRequest,
  onFrame: OnFrame,
): Effect.fn.Return<{ capture: Capture; info: JobInfo }, LaunchError | StopFailed, Scope.Scope> {
  const noTerminal = runtime.engine.lacks?.Pty
  if (noTerminal !== undefined) return yield* new Unavailable({ reason: "Pty", message: noTerminal })
  const { executable, args = [], cols = 80, rows = 24, events = [], limits = {} } = scenario
  const { durationMs = 30_000, idleMs = 30_000, frames: maxFrames = 10_000, bytes = 8 * 1024 * 1024 } = limits
  // Loading the emulator takes long enough to make an event late, so it is done before the clock starts.
  yield* Effect.mapError(loadEmulator, (code) => spawnError(plan.spec, code))

  const recorder = new Recorder({ frames: maxFrames, bytes }, runtime.time.now)
  const deliveryFailed = yield* startDelivery(runtime, recorder, onFrame)
  const onOutput = ({ data }: OutputChunk): Effect.Effect<void> => Effect.sync(() => recorder.addOutput(data))
  const { entry, live } = yield* startJob(runtime, plan, { onOutput })
  const { outcome } = entry.state
  const running: RunningCapture = { entry, live, recorder }
  const player = yield* Player.make(running, events)
  recorder.begin()

  const result = yield* Effect.raceAllFirst([
    Effect.andThen(firstLimit(running, durationMs, idleMs), () => entry.stop({ reason: "limit" })),
    Effect.andThen(player.play, (stop) => (stop ? entry.stop({ reason: "requested" }) : outcome)),
    deliveryFailed,
  ])
  const elapsed = recorder.now()
  yield* Effect.raceFirst(recorder.allDelivered, deliveryFailed)

  const { limit } = recorder
  const frames = yield* maskOutput(recorder.frames, entry.secrets)
  const cutShort = result.status === "failed" || (result.status === "stopped" && !player.stopped)
  const capture: Capture = {
    version: 1,
    cols,
    rows,
    executable: entry.redact(executable),
    args: args.map(entry.redact),
    startedAt: result.startedAt,
    durationMs: elapsed,
    ...endingOf(entry.state.phase),
    ...(limit !== undefined && { limit }),
    truncated: cutShort || limit !== undefined || player.failure !== undefined,
    unreached: [...events.keys()].slice(player.reached),
    warnings: [...(player.failure === undefined ? [] : [player.failure]), ...warningsOf(result)],
    screen: redactScreen(yield* finalScreen({ cols, rows, frames }), entry.secrets),
    frames,
  }
  return { capture, info: entry.info }
})
