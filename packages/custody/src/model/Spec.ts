// What an engine is asked to start.
import { Predicate, Schema } from "../effect.ts"
import { Dimension } from "./Screen.ts"
import { Signal } from "./signals.ts"
import * as Is from "./validate.ts"

const optional = Schema.optional

const SystemString = Is.expecting<string>("a string without a NUL character", Is.isSystemString)

const Argv = Schema.NonEmptyArray(SystemString)
export type Argv = typeof Argv.Type

/** It is checked in one loop, which is faster than a schema for each variable. */
const Environment = Is.expecting<Readonly<Record<string, string>>>(
  "an environment",
  (input) =>
    Predicate.isObject(input) &&
    Object.entries(input).every(([name, value]) => Is.isVariableName(name) && Is.isSystemString(value)),
)

const Fd = Schema.Union([Schema.Literals(["input", "output", "duplex", "ignore", "stdout"]), Schema.Int])

/** `"stdout"` is for descriptor 2 alone, and shares descriptor 1. A number is one of the host's descriptors. */
export type Fd = typeof Fd.Type

const FileFd = Schema.TaggedStruct("File", {
  /** Relative to `spec.cwd`. `/dev/stdin`, `/dev/stdout` and `/dev/stderr` are the host's, and never truncated. */
  path: SystemString,
  /** `"read"` is for descriptor 0, and the others for 1 and 2. */
  mode: Schema.Literals(["read", "truncate", "append"]),
})

/**
 * A file that is handed to the child. One that cannot be opened is a `SpawnError` ("BadFile"). Nothing is truncated
 * until every check has passed, and a failed start removes the files that it made. For a FIFO, `start` waits until the
 * other side is opened, so race it with the job's stop and deadline.
 */
export type FileFd = typeof FileFd.Type

const PipeEnd = Schema.TaggedStruct("PipeEnd", {
  /** For engines: the host's descriptor while it is open, and what closes it. */
  descriptor: Is.callback<() => number | undefined>(),
  close: Is.callback<() => void>(),
})

/** One end of a kernel pipe. The first start that succeeds with it closes the host's copy. After a failure, close the pipe's scope. */
export type PipeEnd = typeof PipeEnd.Type

const Descriptor = Schema.Union([Fd, FileFd, PipeEnd])
export type Descriptor = typeof Descriptor.Type

const Pipes = Schema.TaggedStruct("Pipes", {
  /** What each of the child's descriptors is, by number. */
  fds: Schema.Array(Descriptor).check(Schema.isMinLength(3)),
  /** With `"host"` the child keeps the host's session and group, and so its terminal. That group is never signalled. */
  session: Schema.Literals(["own", "host"]),
})
export type Pipes = typeof Pipes.Type

/** A new terminal, controlling a new session, with IUTF8 on. It is input 0 and output 1. */
const Pty = Schema.TaggedStruct("Pty", { cols: Dimension, rows: Dimension })

export const Spec = Schema.Struct({
  /** The program, looked up in `env.PATH` unless it is a path, and its arguments. */
  argv: Argv,
  /**
   * The later stages of a pipeline whose first stage is `argv`. Kernel pipes join them. Descriptor 0 goes to the first,
   * 1 to the last and 2 to all. Each stage has a leader. On a terminal, or with more than three descriptors, the start
   * fails with `Unavailable` ("Pipeline"). If a stage cannot start, the error names it and the others are gone.
   */
  pipeTo: optional(Schema.Array(Argv)),
  cwd: Is.AbsolutePath,
  /**
   * The whole environment. An engine may add its marker, and nothing else. Except on Windows, a variable whose name comes
   * from `stageVariable` goes to that stage alone.
   */
  env: Environment,
  io: Schema.Union([Pipes, Pty]),
  /** Milliseconds between `stopSignal` and SIGKILL when the host has died. */
  grace: Schema.Finite.check(Schema.isGreaterThanOrEqualTo(0)),
  /** What the tree gets first when the host has died. By default SIGTERM. */
  stopSignal: optional(Signal),
  /** Samples the tree in the background. `usage` has no `peakMemory` without this or `maxMemory`. */
  measure: optional(Schema.Boolean),
  /** The bytes above which `overLimit` completes. Where that cannot be told, `Unavailable` ("MemoryLimit"). */
  maxMemory: optional(Schema.Int),
  /**
   * As in `child_process`: either one drops the supplementary groups. Files are opened as the host. A change that is
   * not permitted is a `SpawnError` ("BadUser"), and one that the engine cannot make is `Unavailable` ("User").
   */
  uid: optional(Schema.Int),
  gid: optional(Schema.Int),
  /**
   * Is there if the host runs the job for another process. The job, and the files that are made for it, then get this
   * umask. A file that is one of the host's descriptors is `Unavailable` ("Remote").
   */
  client: optional(Schema.Struct({ umask: Schema.Int.check(Schema.isBetween({ minimum: 0, maximum: 0o777 })) })),
})
export type Spec = typeof Spec.Type
