// The options of commands and layers. Each is declared once, as a schema, from which its type follows.
import { fileURLToPath } from "node:url"
import { type Effect, Predicate, Redacted, Schema, Stream } from "../effect.ts"
import { attempt } from "./attempt.ts"
import { LimitOptions, StreamBytes } from "./limits.ts"
import type { Line, OutputChunk } from "./reading.ts"
import { Signal } from "./signals.ts"
import * as Is from "./validate.ts"

/** A value to mask in all that is displayed. */
export type Secret = string | Redacted.Redacted<string>

export const reveal = (secret: Secret): string => (Redacted.isRedacted(secret) ? Redacted.value(secret) : secret)

/** The same for a value that is not yet checked. A `Redacted` that was wiped has none. */
export const revealed = (input: unknown): unknown =>
  Redacted.isRedacted(input) ? attempt(() => Redacted.value(input)) : input

export const StopOrder = Schema.Literals(["parents", "together", "leader"])

/** Which of a job's processes get the first signal of a stop, and when. */
export type StopOrder = typeof StopOrder.Type

export const LeftoverAction = Schema.Literals(["stop", "adopt", "release"])

/** What becomes of a process that outlives its job's leader. */
export type LeftoverAction = typeof LeftoverAction.Type

export const isLeftoverAction = Schema.is(LeftoverAction)

export const LeftoverProcess = Schema.Struct({ pid: Schema.Int, ppid: Schema.Int, argv: Schema.Array(Schema.String) })

/** A process that outlived its job's leader. Its arguments are redacted. */
export type LeftoverProcess = typeof LeftoverProcess.Type

/** Picks an action for one process. `all` is every process that the job left. */
export type LeftoverPolicy = (process: LeftoverProcess, all: ReadonlyArray<LeftoverProcess>) => LeftoverAction

/** The emulator cannot be narrower, so no terminal is. */
export const fewestColumns = 2

export const TerminalSize = Schema.Struct({ cols: Is.wholeNumber(1, 1000), rows: Is.wholeNumber(1, 1000) })

/** A terminal's size in characters. */
export type TerminalSize = typeof TerminalSize.Type

export const pathOf = (path: string | URL = "."): string => (path instanceof URL ? fileURLToPath(path) : path)

const Path = Is.expecting<string | URL>("a non-empty path without a NUL character, or a file URL", (input) => {
  const path = input instanceof URL ? attempt(() => pathOf(input)) : input
  return Is.isSystemString(path) && path !== ""
})

const isStrings = (input: unknown): input is ReadonlyArray<string> =>
  Array.isArray(input) && input.every(Is.isSystemString)

const InputFile = Schema.Struct({ file: Path })
const OutputFile = Schema.Struct({ file: Path, append: Schema.optional(Schema.Boolean) })

export const isInputFile = (input: unknown): input is typeof InputFile.Type =>
  typeof input === "object" && Schema.is(InputFile)(input) && Object.keys(input).length === 1

const Id = Is.wholeNumber(0, 2 ** 31 - 1)

const defaultFields = {
  /** The working directory. A relative one starts from the layer's, or else the host's. */
  cwd: Path,
  /** Merged over the inherited environment. `undefined` unsets a variable, and a `Redacted` value is a secret. */
  env: Schema.Record(
    Schema.String,
    Is.expecting<Secret | undefined>(
      "a string without a NUL character, a Redacted one, or undefined",
      (input) => input === undefined || Is.isSystemString(revealed(input)),
    ),
  ),
  /** Which of the host's variables to pass on: all (the default), none, or those listed. */
  inheritEnv: Is.expecting<boolean | ReadonlyArray<string>>(
    "true, false or a list of names",
    (input) => Predicate.isBoolean(input) || isStrings(input),
  ),
  /** Turns off pagers, editors and terminal prompts. On by default, except for a PTY that can be typed into. */
  unattended: Schema.Boolean,
  /** Puts `node_modules/.bin`, of the working directory and of each folder above it, first on the PATH. */
  preferLocal: Schema.Boolean,
  /** The user and the group to run as. Either one drops the supplementary groups. */
  uid: Id,
  gid: Id,
  /** What runs a script: a shell's path, or the arguments to put before the script, such as `["zsh", "-lc"]`. */
  shell: Is.expecting<string | ReadonlyArray<string>>(
    "a shell's path, or a list of arguments",
    (input) => (Is.isSystemString(input) || isStrings(input)) && input.length > 0,
  ),
  /** Runs a script with `errexit` and `pipefail`, so that it ends at the first command that fails. */
  strict: Schema.Boolean,
  /** Prints each line, masked, on the host's own stdout or stderr as it comes. A string is put before each line. */
  echo: Schema.Union([Schema.Boolean, Is.Label]),
  /** `"merge"` sends stderr where stdout goes, which keeps their exact order. Otherwise it takes what `stdout` does. */
  stderr: Schema.Union([Schema.Literals(["separate", "merge", "ignore"]), OutputFile]),
  /** Runs the command on a new terminal, of 80 by 24 unless told. */
  pty: Schema.Union([Schema.Boolean, Is.optionsOf(TerminalSize.fields)]),
  /** Stops the job after this long. There is none by default. */
  timeout: Is.AnyDuration,
  /** Stops the job after this long without output. */
  idleTimeout: Is.AnyDuration,
  /** Stops the job when its whole tree holds more than this many bytes. */
  maxMemory: Is.wholeNumber(1),
  /** What a stop begins with: SIGTERM by default. */
  stopSignal: Signal,
  /** Who gets that signal when. With `"parents"`, the default, a parent that handles it gets it before its children. */
  stopOrder: StopOrder,
  /** The time between that signal and SIGKILL: 5 seconds by default. */
  grace: Is.FiniteDuration,
  /** How long processes that outlive the leader get to finish by themselves: 200 ms by default. */
  linger: Is.FiniteDuration,
  /** What becomes of them after that. With `"auto"`, the default, a daemon is adopted or released, and the rest is stopped. */
  leftovers: Is.expecting<"auto" | LeftoverAction | LeftoverPolicy>(
    '"auto", "stop", "adopt", "release" or a function',
    (input) => input === "auto" || isLeftoverAction(input) || Predicate.isFunction(input),
  ),
  /** Masked in all that is displayed, but not in data, such as `stdout`. A command's secrets add to the layer's. */
  secrets: Schema.Array(
    Is.expecting<Secret>("a string, or a Redacted one", (input) => Predicate.isString(revealed(input))),
  ),
  /** The output's encoding, as `TextDecoder` names it; UTF-8 by default. `"bytes"` adds the bytes to the result. */
  encoding: Is.expecting<string>(
    '"bytes", or an encoding that TextDecoder knows, such as "utf-8" or "gbk"',
    (input) => input === "bytes" || (Predicate.isString(input) && attempt(() => new TextDecoder(input)) !== undefined),
  ),
  /** The cap on a result's `stdout`, and on its `stderr`, in bytes: 16 MiB each, or 128 MiB for `string`. */
  maxBuffer: StreamBytes,
  /**
   * With `true` the log is a file, which is kept. With `false` nothing is written to disk, and reads and waits see only
   * the first and the newest output, 1 MiB in all. By default only a large log is a file, until the layer closes.
   */
  log: Schema.Boolean,
  /** Rewrites the arguments just before they run, for sandboxes. The layer's goes around the command's. */
  wrap: Is.callback<(argv: ReadonlyArray<string>, context: { readonly cwd: string }) => ReadonlyArray<string>>(),
}

/** The options of a command that a layer can also set for all commands. */
export type CommandDefaults = Is.Options<typeof defaultFields>

/** What a callback may give. An Effect or a promise is waited for. */
type CallbackResult = Effect.Effect<unknown, unknown> | PromiseLike<unknown> | void | number | boolean

const sharedFields = {
  /**
   * With `"inherit"` the child uses the host's own terminal, and its output is neither logged nor redacted. `stdin` and
   * `stdout` still apply, and `string`, `lines` and `stream` still read stdout.
   */
  stdio: Schema.Literals(["pipe", "inherit"]),
  /** Gets all output, masked, as it comes, whatever the caps. While it is busy the job waits, even past its timeout. */
  onOutput: Is.callback<(chunk: OutputChunk) => CallbackResult>(),
  /** The same for each line. It also gets what a job writes while it is being stopped. */
  onLine: Is.callback<(line: Line) => CallbackResult>(),
  /** A tag to list and stop jobs by, such as a session's id. */
  owner: Is.Label,
}

/** The options that `Shell.with` and `Shell.session` can set for all of their commands. */
export type ShellDefaults = CommandDefaults & Is.Options<typeof sharedFields>

export const ShellDefaults = Is.optionsOf({ ...defaultFields, ...sharedFields })

const commandFields = {
  /** All of the input, which is then closed. If a Stream fails, the job is stopped with the reason `"input"`. */
  stdin: Is.expecting<string | Uint8Array | Stream.Stream<string | Uint8Array, unknown> | typeof InputFile.Type>(
    "a string, a Uint8Array, a Stream or { file }",
    (input) =>
      Predicate.isString(input) || Predicate.isUint8Array(input) || Stream.isStream(input) || isInputFile(input),
  ),
  /** A file is handed to the child, so those bytes are neither logged nor redacted. Its path starts from `cwd`. */
  stdout: Schema.Union([Schema.Literals(["pipe", "ignore"]), OutputFile]),
  /** A name to find the job by, unique among its owner's running jobs. */
  name: Is.Label,
  /** Makes a repeated start by the same owner return the same job. */
  key: Is.Label,
}

/** The options of one command. */
export type CommandOptions = ShellDefaults & Is.Options<typeof commandFields>

export const CommandOptions = Is.optionsOf({ ...defaultFields, ...sharedFields, ...commandFields })

export const ApprovedPaths = Schema.Array(Is.AbsolutePath)

export const EngineChoice = Schema.Literals(["auto", "node", "supervisor"])
export type EngineChoice = typeof EngineChoice.Type

const layerFields = {
  /** Which engine runs the jobs. `"auto"` is the supervisor where its helper runs, and `"node"` elsewhere. */
  engine: EngineChoice,
  limits: LimitOptions,
  /** Keeps every job's log as a file in this folder. */
  logDir: Is.Label,
  /** The absolute paths of the executables that `PtyCapture` may run. None by default. */
  approved: ApprovedPaths,
}

/** The options of a layer. Those of a command may be set here too, as defaults for all commands. */
export type LayerOptions = CommandDefaults & Is.Options<typeof layerFields>

export const LayerOptions = Is.optionsOf({ ...defaultFields, ...layerFields })

/** The options of a layer whose table of jobs is not its own. */
export const SharedLayerOptions = Is.optionsOf({ ...defaultFields, approved: layerFields.approved })
