// The boundary between the three services and whatever runs their jobs: this process, or another one behind a link.
// Arguments have been checked by the time that they get here.
import type { Effect, Scope, Stream } from "../effect.ts"
import type { Callbacks } from "../command/Callbacks.ts"
import type { Capture, Frame } from "../model/Capture.ts"
import type { JobNotFound, LaunchError, Refused, StopFailed } from "../model/errors.ts"
import type { JobEvent, NoticeFilter, OwnerFilter } from "../model/listing.ts"
import type { Plan } from "../model/Plan.ts"
import type { JobInfo } from "../model/Result.ts"
import type { Scenario } from "../model/Scenario.ts"
import type { Call } from "./operations/Declaration.ts"
import type { allJobOperations, serviceOperations } from "./operations/table.ts"
import type { AnyExit } from "./ownership/Lease.ts"

/** One caller's reference to a job. It keeps the job readable after the layer has forgotten it. */
export interface JobRef {
  readonly id: string
  readonly pid: number
  readonly call: Call<typeof allJobOperations>
  readonly detach: (when: "now" | "onSuccess") => Effect.Effect<void, Refused>
  /** Gives up the caller's claim on the job before its scope closes, and waits as that would. */
  readonly abandon: (exit: AnyExit) => Effect.Effect<void>
  /**
   * Waits until neither the job nor a restart has any more use for this part of its start. A server passes that on to
   * its client, which keeps those parts until then.
   */
  readonly whenUnused?: ((part: "scope" | "callbacks") => Effect.Effect<void>) | undefined
  /**
   * Until the scope closes, has `release` called when the job's bound resources are due. If that time has passed, it
   * gives the `Exit` instead.
   */
  readonly bind: (
    release: (exit: AnyExit) => Effect.Effect<void>,
  ) => Effect.Effect<AnyExit | undefined, never, Scope.Scope>
}

export interface CaptureRequest {
  readonly plan: Plan
  /** Its executable is the approved path, and its events hold no `Redacted`. */
  readonly scenario: Pick<Scenario, "executable" | "args" | "cols" | "rows" | "events" | "limits">
}

export interface Backend {
  /** The job belongs to the scope, as does that of a capture. */
  readonly start: (plan: Plan, callbacks: Callbacks) => Effect.Effect<JobRef, LaunchError, Scope.Scope>
  readonly capture: (
    request: CaptureRequest,
    onFrame: (frame: Frame) => Effect.Effect<void>,
  ) => Effect.Effect<{ capture: Capture; info: JobInfo }, LaunchError | StopFailed, Scope.Scope>
  readonly get: (idOrName: string, filter: NoticeFilter) => Effect.Effect<JobRef, JobNotFound | Refused>
  readonly call: Call<typeof serviceOperations>
  readonly snapshot: (filter: OwnerFilter) => ReadonlyArray<JobInfo>
  readonly events: Stream.Stream<JobEvent>
}
