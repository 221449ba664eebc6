// One capture from start to end: a job, a recorder of its frames, a player of its events and the bounds on its time.
import { Clock, Deferred, Effect, Fiber, type Scope } from "effect"
import { spawnError } from "../engine/locate.ts"
import { type StopFailed, Unavailable } from "../model/errors.ts"
import { silence } from "../job/manager/deadlines.ts"
import { makeJob } from "../client/handle.ts"
import type { StartError } from "../client/Job.ts"
import { endingOf } from "../job/manager/lifecycle.ts"
import { annotateSpan } from "../job/manager/metrics.ts"
import { startJob } from "../job/ownership/start.ts"
import type { Result } from "../model/Result.ts"
import type { Runtime } from "../job/Runtime.ts"
import { afterKill } from "../job/manager/stopTree.ts"
import { loadEmulator } from "../output/screen/emulator.ts"
import { redactScreen } from "../output/redact/redactScreen.ts"
import type { OutputChunk } from "../model/reading.ts"
import { maskOutput } from "./masking.ts"
import type { Capture, Frame, Limit } from "../model/Capture.ts"
import { planCapture } from "./plan.ts"
import { Player, type Stage } from "./Player.ts"
import { Recorder } from "./Recorder.ts"
import { finalScreen } from "./replay.ts"
import { readScenario, type Scenario } from "../model/Scenario.ts"

/** What the caller decides about a capture, and a scenario cannot. */
export interface CaptureOptions {
  /** A tag to list the capture's job by. */
  readonly owner?: string | undefined
  /** Gets each frame as it comes. An interruption waits, for up to a second, until it has had them all. */
  readonly onFrame?: ((frame: Frame) => Effect.Effect<void>) | undefined
}

const noTerminals = (): Unavailable =>
  new Unavailable({ reason: "Pty", message: "A capture needs a POSIX terminal, which Windows lacks. Use WSL." })

/** Waits for the first limit. Those on time do not strike a program that has ended, while its leftovers are stopped. */
const firstLimit = ({ entry, live, recorder }: Stage, durationMs: number, idleMs: number): Effect.Effect<void> => {
  const strike = (limit: Limit): Effect.Effect<never> =>
    Effect.suspend(() => {
      if (entry.state._tag === "Running") recorder.hit(limit)
      return Effect.never
    })
  const idle = silence(entry, live, idleMs, () => live.output.lastActivityAt)
  return Effect.raceAllFirst([
    recorder.limited,
    Effect.andThen(entry.sleep(durationMs), strike("duration")),
    ...(idleMs < durationMs ? [Effect.andThen(idle, strike("idle"))] : []),
  ])
}

/** Starts delivering frames, and gives a wait for the last. Called before the job starts, so that it ends after it. */
const startDelivery = Effect.fnUntraced(function* (
  recorder: Recorder,
  onFrame: NonNullable<CaptureOptions["onFrame"]>,
): Effect.fn.Return<Effect.Effect<never>, never, Scope.Scope> {
  const failed = Fiber.join(yield* Effect.forkScoped(recorder.deliver(onFrame)))
  const settled = Effect.raceFirst(recorder.allDelivered, Effect.exit(failed))
  yield* Effect.addFinalizer(() => Effect.timeoutOption(settled, afterKill))
  return failed
})

const warningsOf = ({ leftovers, survivors, diagnostics }: Result): ReadonlyArray<string> => [
  ...leftovers.map(({ command }) => `The program left a process behind, which was stopped: ${command}`),
  ...survivors.map(({ pid, command }) => `Process ${pid} could not be ended: ${command}`),
  ...diagnostics,
]

/**
 * Runs a scenario, which need not have been checked. The job belongs to the scope.
 * @internal
 */
export const record = Effect.fnUntraced(function* (
  runtime: Runtime,
  approved: ReadonlyArray<string>,
  given: Scenario,
  { owner, onFrame = () => Effect.void }: CaptureOptions,
): Effect.fn.Return<Capture, StartError | StopFailed, Scope.Scope> {
  if (process.platform === "win32") return yield* noTerminals()
  const scenario = yield* readScenario(given)
  const { args = [], cols = 80, rows = 24, events = [], limits = {} } = scenario
  const { durationMs = 30_000, idleMs = 30_000, frames: mostFrames = 10_000, bytes = 8 * 1024 * 1024 } = limits
  const { plan, executable } = yield* planCapture(runtime.defaults, approved, scenario, owner)
  // Loading the emulator takes long enough to make an event late, so it is done before the clock starts.
  yield* Effect.mapError(loadEmulator, (code) => spawnError(plan.spec, code))

  const clock = yield* Clock.Clock
  const recorder = new Recorder({ frames: mostFrames, bytes }, () => Number(clock.monotonicTimeNanosUnsafe()) / 1e6)
  const deliveryFailed = yield* startDelivery(recorder, onFrame)
  const onOutput = ({ data }: OutputChunk): Effect.Effect<void> => Effect.sync(() => recorder.addOutput(data))
  const { entry, live, hold, outcome } = yield* startJob(runtime, { ...plan, onOutput }, yield* Effect.scope)
  const stage: Stage = { job: makeJob(runtime, entry, live, hold), entry, live, recorder }
  const player = new Player(stage, events)
  recorder.begin()

  const result = yield* Effect.raceAllFirst([
    Effect.andThen(firstLimit(stage, durationMs, idleMs), () => entry.requestStop("limit")),
    Effect.andThen(player.play, (stop) => (stop ? entry.requestStop("requested") : Deferred.await(outcome))),
    deliveryFailed,
  ])
  const elapsed = recorder.now()
  yield* annotateSpan(result)
  yield* Effect.raceFirst(recorder.allDelivered, deliveryFailed)

  const { limit } = recorder
  const frames = maskOutput(recorder.frames, plan.secrets)
  const cutShort = result.status === "failed" || (result.status === "stopped" && !player.stopped)
  return {
    version: 1,
    cols,
    rows,
    executable: entry.redact(executable),
    args: args.map(entry.redact),
    startedAt: result.startedAt,
    durationMs: elapsed,
    ...endingOf(entry.state),
    ...(limit !== undefined && { limit }),
    truncated: cutShort || limit !== undefined || player.failure !== undefined,
    unreached: [...events.keys()].slice(player.reached),
    warnings: [...(player.failure === undefined ? [] : [player.failure]), ...warningsOf(result)],
    screen: redactScreen(yield* finalScreen({ cols, rows, frames }), plan.secrets),
    frames,
  }
})
