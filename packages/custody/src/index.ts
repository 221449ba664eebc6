export type { Start } from "./job/handle/start.ts"
export { Jobs } from "./Jobs.ts"
export { layer, type Services } from "./layer.ts"
export { PtyCapture } from "./PtyCapture.ts"
export { type Session, Shell, type ShellService } from "./Shell.ts"
export { TerminalManager } from "./TerminalManager.ts"

export { Capture, CaptureFileError, type Frame, Scenario } from "./capture/index.ts"
export type { Binding, Job } from "./Job.ts"
export { releaseSharedDaemons } from "./model/sharedDaemons.ts"
export { type Command, type Pipeline, pipeline } from "./command/pipeline.ts"
export { type Script, type ScriptValue, sh } from "./command/sh/sh.ts"
export { CommandFailed } from "./model/CommandFailed.ts"
export type { StopOptions } from "./model/controls.ts"
export type { ControlError, StartError } from "./model/errors.ts"
export {
  InvalidOptions,
  JobEnded,
  JobNotFound,
  OutputLost,
  Refused,
  SpawnError,
  StopFailed,
  Unavailable,
} from "./model/errors.ts"
export type { LimitOptions } from "./model/limits.ts"
export type { JobEvent, Notice, NoticeFilter, OwnerFilter, TerminalInfo } from "./model/listing.ts"
export type { Click, Scroll } from "./model/mouse.ts"
export type {
  CommandDefaults,
  CommandOptions,
  LayerOptions,
  LeftoverAction,
  LeftoverPolicy,
  LeftoverProcess,
  Secret,
  ShellDefaults,
  TerminalSize,
} from "./model/options.ts"
export type { Line, OutputChunk, Read, Search } from "./model/reading.ts"
export { describeEnding, Ending, JobInfo, Result } from "./model/Result.ts"
export type { Exited, Failed, Signaled, Stopped, StopReason } from "./model/Result.ts"
export type { Screen, StyledText } from "./model/Screen.ts"
export type { ProcessInfo, Usage } from "./model/usage.ts"
export { WaitFailed } from "./model/waiting.ts"
export type {
  Expected,
  ExpectError,
  Ready,
  StartOptions,
  Waited,
  WaitedFor,
  WaitedForPort,
  WaitedForText,
  WaitOptions,
} from "./model/waiting.ts"
