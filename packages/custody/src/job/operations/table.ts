// Every operation, declared once. The `Job` handle, the RPC group, the server and the remote client are derived from
// these tables, and `handlers.ts` implements them. `Job` and `TerminalManager` say what each one means.
import { Schema } from "../../effect.ts"
import { SignalOptions, StopOptions } from "../../model/controls.ts"
import {
  InvalidOptions,
  JobEnded,
  JobNotFound,
  OutputLost,
  Refused,
  SpawnError,
  StopFailed,
  Unavailable,
} from "../../model/errors.ts"
import { isKey, keyNames } from "../../model/keyNames.ts"
import { JobEvent, Notice, NoticeFilter, OwnerFilter, TerminalInfo } from "../../model/listing.ts"
import { Click, Scroll } from "../../model/mouse.ts"
import { TerminalSize } from "../../model/options.ts"
import { Launch } from "../../model/Plan.ts"
import { Bytes, Line, Pattern, Read, ReadOptions, Search, SearchOptions } from "../../model/reading.ts"
import { ExactResult, JobInfo } from "../../model/Result.ts"
import { Screen, StyledText } from "../../model/Screen.ts"
import { Signal } from "../../model/signals.ts"
import { ProcessInfo, Usage } from "../../model/usage.ts"
import * as Is from "../../model/validate.ts"
import { Waited, WaitFailed, WaitOptions } from "../../model/waiting.ts"
import type { Declaration, Table } from "./Declaration.ts"

type JobTable = Readonly<
  Record<string, Declaration & ({ survivesLink?: never } | { success: typeof JobInfo | typeof ExactResult })>
>

const orDefault = Schema.UndefinedOr
const Secret = Schema.Redacted(Schema.String)
const Input = Schema.Union([Schema.String, Schema.Uint8Array, Secret])
const Key = Is.expecting<string>(keyNames, (key) => typeof key === "string" && isKey(key))
const controlErrors = [InvalidOptions, JobEnded, Refused] as const
const waitErrors = [InvalidOptions, Refused, Unavailable] as const

/** The operations that are members of `Job`. */
export const jobOperations = {
  info: { success: JobInfo, survivesLink: true },
  wait: { success: ExactResult, survivesLink: true },
  stop: {
    input: [["options", orDefault(StopOptions)]],
    success: ExactResult,
    errors: [StopFailed],
    survivesLink: true,
  },
  usage: { success: Usage },
  processes: { success: Schema.Array(ProcessInfo) },
  signal: {
    input: [
      ["signal", Signal],
      ["options", orDefault(SignalOptions)],
    ],
    errors: controlErrors,
  },
  setTimeout: { input: [["timeout", orDefault(Is.AnyDuration)]], errors: [JobEnded] },

  read: { input: [["options", orDefault(ReadOptions)]], success: Read, errors: [InvalidOptions, OutputLost] },
  tail: { input: [["lines", Is.wholeNumber(1)]], success: Read, errors: [OutputLost] },
  search: {
    input: [
      ["pattern", Pattern],
      ["options", orDefault(SearchOptions)],
    ],
    success: Search,
    errors: [InvalidOptions, OutputLost],
  },
  output: { stream: Bytes, errors: [OutputLost] },
  stdout: { stream: Bytes, errors: [OutputLost] },
  stderr: { stream: Bytes, errors: [OutputLost] },
  lines: { stream: Line, errors: [OutputLost] },

  write: { input: [["input", Input]], errors: controlErrors },
  answer: { input: [["secret", Secret]], errors: controlErrors },
  type: { input: [["keys", Schema.Union([Schema.String, Schema.Uint8Array])]], errors: controlErrors },
  paste: { input: [["text", Schema.String]], errors: controlErrors },
  endInput: { errors: [JobEnded, Refused] },
  press: { input: [["keys", Schema.Array(Key)]], errors: controlErrors },
  resize: { input: [["size", TerminalSize]], errors: controlErrors },
  click: { input: [["options", Click]], errors: controlErrors },
  scroll: { input: [["options", Scroll]], errors: controlErrors },
  attach: { stream: Bytes, errors: [Refused] },
  screen: { success: Screen, errors: [Refused] },
  styles: { input: [["text", orDefault(Is.Label)]], success: Schema.Array(StyledText), errors: [Refused] },

  waitFor: { input: [["options", WaitOptions]], success: Waited, errors: waitErrors },
  expect: { input: [["options", WaitOptions]], success: Waited, errors: [...waitErrors, WaitFailed] },
} as const satisfies JobTable

/** Those, and the operations on a job that only the services use. */
export const allJobOperations = {
  ...jobOperations,
  /** It is like `wait`, but it fails if a stop does, and takes no notice. */
  outcome: { success: ExactResult, errors: [StopFailed], survivesLink: true },
  /** Waits until the plan's `ready` holds, and gives the job's id, or that of its restart. If it fails, none is running. */
  ready: { success: Schema.String, errors: [SpawnError, ...waitErrors, WaitFailed] },
  /** Says what a wait with these options is for, and what the job shows. */
  explainWait: { input: [["options", WaitOptions]], success: Schema.String },
  /** Begins a stop, and neither waits for it nor takes a notice. */
  requestStop: {},
  stdoutLines: { stream: Line, errors: [OutputLost] },
  /** Masks these in all later output. */
  addSecrets: { input: [["secrets", Schema.Array(Schema.String)]], errors: [Refused] },
  /** Adds a diagnostic to the job, and logs it. */
  warn: { input: [["message", Schema.String]] },
  /** What was run, and where. Adopted leftovers answer as the job that left them does. */
  launch: { success: Launch },
  /** What the bash of a session's command has reported of its state. */
  sessionReport: { success: Bytes },
  /** Deletes an ended job's log, if that is temporary. */
  discardLog: {},
} as const satisfies JobTable

const Targets = Schema.Union([Schema.Array(Schema.String), Schema.Struct({ owner: Schema.String })])

/** The operations on a layer's whole table of jobs. */
export const serviceOperations = {
  jobs: { input: [["filter", OwnerFilter]], success: Schema.Array(JobInfo), survivesLink: true },
  list: { input: [["filter", OwnerFilter]], success: Schema.Array(TerminalInfo), survivesLink: true },
  notices: { input: [["filter", NoticeFilter]], success: Schema.Array(Notice), survivesLink: true },
  endings: { input: [["filter", NoticeFilter]], stream: Notice, survivesLink: true },
  /** It is like the backend's `events`, but it also tells of the jobs that are not listed. */
  allEvents: { stream: JobEvent, survivesLink: true },
  acknowledge: {
    input: [
      ["id", Schema.String],
      ["filter", NoticeFilter],
    ],
    survivesLink: true,
  },
  stop: {
    input: [
      ["target", Targets],
      ["filter", NoticeFilter],
      ["options", StopOptions],
    ],
    success: Schema.Array(ExactResult),
    errors: [JobNotFound, StopFailed],
  },
  /** Gives the id of the new job, once that has started and is ready. */
  restart: {
    input: [
      ["idOrName", Schema.String],
      ["filter", NoticeFilter],
      ["options", StopOptions],
    ],
    success: Schema.String,
    errors: [JobNotFound, StopFailed, SpawnError, ...waitErrors, WaitFailed],
  },
  remove: {
    input: [
      ["idOrName", Schema.String],
      ["filter", OwnerFilter],
    ],
    errors: [JobNotFound, Refused],
  },
  /** Gives the spelling that the list has for an executable. */
  approve: {
    input: [
      ["executable", Schema.String],
      ["approved", orDefault(Schema.Array(Schema.String))],
    ],
    success: Schema.String,
    errors: [Refused],
  },
} as const satisfies Table
