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
} from "./command/options.ts"
export { type Script, type ScriptValue, sh } from "./command/sh.ts"
export { InvalidOptions, JobEnded, JobNotFound, Refused, SpawnError, StopFailed, Unavailable } from "./errors.ts"
export { CommandFailed } from "./job/CommandFailed.ts"
export type { JobEvent, Notice } from "./job/events.ts"
export type { Binding, ControlError, Job, StartError, StopOptions, Waited, WaitOptions } from "./job/Job.ts"
export type { LimitOptions } from "./job/limits.ts"
export type { OwnerFilter } from "./job/OwnerFilter.ts"
export { describeEnding, Ending, JobInfo, Result, type StopReason } from "./job/Result.ts"
export { releaseSharedDaemons } from "./job/sharedDaemons.ts"
export type { Screen } from "./output/Screen.ts"
export type { Read, Search } from "./output/reads.ts"
export type { OutputChunk } from "./output/Relay.ts"
