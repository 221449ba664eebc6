// The boundary between the three services and whatever runs their jobs. Every request and answer is plain data, with
// durations in milliseconds, and has been checked by the time that it gets here. Where a method needs a `Scope`, that
// scope is only the request's lifetime.
import type { Effect, Exit, Scope, Stream } from "effect"
import type { Capture, Frame } from "../model/Capture.ts"
import type { SignalOptions } from "../model/controls.ts"
import type * as Errors from "../model/errors.ts"
import type { JobEvent, Notice, NoticeFilter, OwnerFilter, TerminalInfo } from "../model/listing.ts"
import type { Click, Scroll } from "../model/mouse.ts"
import type { TerminalSize } from "../model/options.ts"
import type { Line, OutputChunk, Read, ReadOptions, Search, SearchOptions, StreamName } from "../model/reading.ts"
import type { JobInfo, Result, StopReason } from "../model/Result.ts"
import type { Scenario } from "../model/Scenario.ts"
import type { Screen } from "../model/Screen.ts"
import type { StopOrder } from "../model/stopping.ts"
import type { ProcessInfo, Usage } from "../model/usage.ts"
import type { Waited, WaitOptions } from "../model/waiting.ts"
import type { Callbacks, Plan } from "../command/Plan.ts"

/**
 * Names a job, and who is asking. A copy works for as long as the job is running or remembered. The object that the
 * backend gave out also keeps a forgotten job readable, which is why a `Job` is safe to use at any time.
 */
export interface JobRef {
  readonly id: string
  readonly pid: number
  /** The asker's lease, if it started the job or joined it by its key. */
  readonly lease?: number | undefined
  /**
   * The subscriber that needs no notice once a call with this reference has returned the ending. An observer has none.
   */
  readonly subscriber?: string | undefined
}

export interface StopRequest {
  readonly reason: StopReason
  /** In place of the plan's. */
  readonly grace?: number | undefined
  readonly signal?: NodeJS.Signals | undefined
  readonly order?: StopOrder | undefined
}

export interface WaitRequest extends WaitOptions {
  readonly url?: string | undefined
  readonly quiet?: number | undefined
  readonly timeout?: number | undefined
}

export interface CaptureRequest {
  readonly plan: Plan
  /** Its executable is the approved path, and its events hold no `Redacted`. */
  readonly scenario: Pick<Scenario, "executable" | "args" | "cols" | "rows" | "events" | "limits">
}

type OnJob<Request extends Array<unknown>, A, E = never, R = never> = (
  job: JobRef,
  ...request: Request
) => Effect.Effect<A, E, R>

/**
 * Who reads an exact stream: the caller for whom a plan with `streamed` has reserved it, another job as its input, or
 * somebody who has the job's handle, and so can ask how it ended.
 */
export type StreamReader = "caller" | "input" | "holder"

type ExactStream<A> = (
  job: JobRef,
  names: ReadonlyArray<StreamName>,
  reader: StreamReader,
) => Stream.Stream<A, Errors.OutputLost>

type Control<Request extends Array<unknown>> = OnJob<Request, void, Errors.ControlError>

/** The methods mean what those of the same name do on `Job` and `TerminalManager`. */
export interface Backend {
  readonly start: (plan: Plan, callbacks: Callbacks) => Effect.Effect<JobRef, Errors.LaunchError, Scope.Scope>
  /** Gives the approved spelling of an executable. `approved` stands in for the backend's own list. */
  readonly approve: (executable: string, approved?: ReadonlyArray<string>) => Effect.Effect<string, Errors.Refused>
  readonly capture: (
    request: CaptureRequest,
    onFrame: (frame: Frame) => Effect.Effect<void>,
  ) => Effect.Effect<{ capture: Capture; info: JobInfo }, Errors.LaunchError | Errors.StopFailed, Scope.Scope>

  readonly jobs: (filter: OwnerFilter) => Effect.Effect<ReadonlyArray<JobInfo>>
  readonly list: (filter: OwnerFilter) => Effect.Effect<ReadonlyArray<TerminalInfo>>
  readonly snapshot: (filter: OwnerFilter) => ReadonlyArray<JobInfo>
  readonly get: (idOrName: string, filter: NoticeFilter) => Effect.Effect<JobRef, Errors.JobNotFound>
  readonly stopAll: (
    target: ReadonlyArray<string> | { readonly owner: string },
    filter: NoticeFilter,
    request: StopRequest,
  ) => Effect.Effect<ReadonlyArray<Result>, Errors.JobNotFound | Errors.StopFailed>
  readonly remove: (idOrName: string, filter: OwnerFilter) => Effect.Effect<void, Errors.JobNotFound | Errors.Refused>
  readonly events: Stream.Stream<JobEvent>
  readonly notices: (filter: NoticeFilter) => Effect.Effect<ReadonlyArray<Notice>>
  readonly endings: (filter: NoticeFilter) => Stream.Stream<Notice>
  readonly acknowledge: (id: string, filter: NoticeFilter) => Effect.Effect<void>

  readonly info: OnJob<[], JobInfo>
  readonly usage: OnJob<[], Usage>
  readonly processes: OnJob<[], ReadonlyArray<ProcessInfo>>
  readonly wait: OnJob<[], Result>
  /** Like `wait`, but it fails if a stop does, and takes no notice. */
  readonly outcome: OnJob<[], Result, Errors.StopFailed>
  readonly stop: OnJob<[StopRequest], Result, Errors.StopFailed>
  /** Begins a stop, and neither waits for it nor takes a notice. */
  readonly requestStop: OnJob<[StopRequest], void>
  readonly detach: OnJob<["now" | "onSuccess"], void, Errors.Refused>
  /** Calls `release` when the job's bound resources are due. If that time has passed, it gives the `Exit` instead. */
  readonly bind: OnJob<[release: Release], Exit.Exit<unknown, unknown> | undefined, never, Scope.Scope>
  /** Adds a diagnostic to the job, and logs it. */
  readonly warn: OnJob<[message: string], void>
  readonly setTimeout: OnJob<[millis: number], void, Errors.JobEnded>
  readonly signal: Control<[NodeJS.Signals, SignalOptions]>
  /** `secret` is masked in all later output. */
  readonly write: Control<[data: string | Uint8Array, secret?: string]>
  readonly answer: Control<[secret: string]>
  readonly paste: Control<[text: string]>
  readonly press: Control<[keys: ReadonlyArray<string>]>
  readonly endInput: OnJob<[], void, Errors.JobEnded | Errors.Refused>
  readonly resize: Control<[TerminalSize]>
  readonly click: Control<[Click]>
  readonly scroll: Control<[Scroll]>
  readonly attach: (job: JobRef) => Stream.Stream<Uint8Array, Errors.Refused>
  readonly screen: OnJob<[], Screen, Errors.Refused>
  readonly read: OnJob<[ReadOptions], Read, Errors.InvalidOptions>
  readonly tail: OnJob<[lines: number], Read>
  readonly search: OnJob<[string | RegExp, SearchOptions], Search, Errors.InvalidOptions>
  readonly output: (job: JobRef, mustBeWhole: boolean) => Stream.Stream<Uint8Array>
  readonly chunks: ExactStream<OutputChunk>
  readonly lines: ExactStream<Line>
  /** Deletes an ended job's log, if that is temporary. */
  readonly discardLog: OnJob<[], void>
  readonly waitFor: OnJob<[WaitRequest], Waited, Errors.InvalidOptions | Errors.Refused | Errors.Unavailable>
}

type Release = (exit: Exit.Exit<unknown, unknown>) => Effect.Effect<void>
