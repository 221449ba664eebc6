export { Jobs, type LayerOptions } from "./Jobs.ts"
export { layer, type Services } from "./layer.ts"
export { PtyCapture } from "./PtyCapture.ts"
export { Shell } from "./Shell.ts"
export { type TerminalInfo, TerminalManager } from "./TerminalManager.ts"

export { Capture, CaptureFileError, type Frame, Scenario } from "./capture/index.ts"
export type { Command } from "./command/Command.ts"
export type {
  CommandDefaults,
  CommandOptions,
  LeftoverAction,
  LeftoverPolicy,
  LeftoverProcess,
  Secret,
  TerminalSize,
} from "./model/options.ts"
export { type Script, type ScriptValue, sh } from "./command/sh/sh.ts"
export { InvalidOptions, JobEnded, JobNotFound, Refused, SpawnError, StopFailed, Unavailable } from "./model/errors.ts"
export { CommandFailed } from "./model/CommandFailed.ts"
export type { JobEvent, Notice } from "./model/events.ts"
export type { Binding, ControlError, Job, StartError, StopOptions, Waited, WaitOptions } from "./client/Job.ts"
export type { LimitOptions } from "./model/limits.ts"
export type { OwnerFilter } from "./model/OwnerFilter.ts"
export { describeEnding, Ending, JobInfo, Result, type StopReason } from "./model/Result.ts"
export { releaseSharedDaemons } from "./client/sharedDaemons.ts"
export type { Screen } from "./model/Screen.ts"
export type { Read, Search } from "./output/log/reads.ts"
export type { OutputChunk } from "./model/reading.ts"
