import { Context, Effect, type Layer, Queue, Stream } from "./effect.ts"
import { planCapture } from "./capture/planCapture.ts"
import { annotateSpan, type Internals } from "./job/handle/start.ts"
import { awaited } from "./model/awaited.ts"
import { internals, type Jobs, onJobs } from "./Jobs.ts"
import type { Capture, Frame } from "./model/Capture.ts"
import type { InvalidOptions, StartError, StopFailed } from "./model/errors.ts"
import { ApprovedPaths } from "./model/options.ts"
import { readScenario, type Scenario } from "./model/Scenario.ts"
import * as Is from "./model/validate.ts"

const CaptureOptions = Is.optionsOf({
  /** A tag to list the capture's job by. */
  owner: Is.Label,
  /** Gets each frame as it comes. An interruption waits, for up to a second, until it has had them all. */
  onFrame: Is.callback<(frame: Frame) => Effect.Effect<void> | PromiseLike<void> | void>(),
})

/** What the caller decides about a capture, and a scenario cannot. */
type CaptureOptions = typeof CaptureOptions.Type

/** The last element of a capture's stream. */
interface End {
  readonly type: "end"
  readonly at: number
  readonly capture: Capture
}

const validOptions = Is.validator("options", CaptureOptions)
const validApproved = Is.validator("approved", ApprovedPaths)

const make = (jobs: Internals, approved?: ReadonlyArray<string>): PtyCapture["Service"] => {
  const capture = Effect.fn("PtyCapture.capture")(function* (scenario: Scenario, options: CaptureOptions = {}) {
    const { owner, onFrame = () => Effect.void } = yield* validOptions(options)
    const request = yield* planCapture(jobs, approved, yield* readScenario(scenario), owner)
    const { capture, info } = yield* jobs.backend.capture(request, (frame) => Effect.asVoid(awaited(onFrame, frame)))
    return yield* Effect.as(annotateSpan(info), capture)
  }, Effect.scoped)

  return {
    capture,
    stream: (scenario, options) =>
      Stream.callback<Frame | End, StartError | StopFailed>((queue) =>
        capture(scenario, { ...options, onFrame: (frame) => Effect.asVoid(Queue.offer(queue, frame)) }).pipe(
          Effect.flatMap((capture) => Queue.offer(queue, { type: "end", at: capture.durationMs, capture })),
          Queue.into(queue),
        ),
      ),
  }
}

/**
 * Records a program on a real terminal while a scenario types into it. Only approved executables run.
 *
 * @example
 * ```ts
 * const pty = yield* PtyCapture
 * const capture = yield* pty.capture({ executable: "/bin/cat", events: [{ input: "hi\r" }, { keys: ["Ctrl+D"] }] })
 * console.log(capture.screen.text)
 * ```
 */
export class PtyCapture extends Context.Service<
  PtyCapture,
  {
    /** Runs a scenario until its program ends or a limit strikes. Either is a value. Interrupting stops the program. */
    readonly capture: (scenario: Scenario, options?: CaptureOptions) => Effect.Effect<Capture, StartError | StopFailed>
    /** The same as a stream: each frame as it comes, and then `{ type: "end", capture }`. */
    readonly stream: (
      scenario: Scenario,
      options?: Pick<CaptureOptions, "owner">,
    ) => Stream.Stream<Frame | End, StartError | StopFailed>
  }
>()("effect-custody/PtyCapture") {
  static readonly layer: Layer.Layer<PtyCapture, never, Jobs> = onJobs(
    PtyCapture,
    Effect.map(internals, (jobs) => make(jobs)),
  )

  /**
   * A service that runs these executables in place of the layer's, for a host that asks its user each time. It needs
   * `Jobs`, with which anything can be run, so code that is given only `PtyCapture` cannot approve for itself.
   */
  static readonly approving = (
    approved: ReadonlyArray<string>,
  ): Effect.Effect<PtyCapture["Service"], InvalidOptions, Jobs> =>
    Effect.zipWith(internals, validApproved(approved), (jobs) => make(jobs, [...approved]))
}
